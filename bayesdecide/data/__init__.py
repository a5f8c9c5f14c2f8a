"""Tables and labels as numbers: the schema, the labels, the rows and their moments."""
