"""From the rows as given to moments that inference can use."""
