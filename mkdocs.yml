site_name: bayesdecide
site_description: Gaussian classification when data are few and errors cost different amounts
theme:
  name: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            filters: ["!^_"]
nav:
  - Jobs:
      - Fit: index.md
      - Decide: decide.md
      - Explain: explain.md
      - Validate and report: validate.md
      - Compare: compare.md
      - Plan: plan.md
  - Reference:
      - Command line: command-line.md
      - Real data: real-data.md
      - Tables: tables.md
      - Models and priors: models.md
      - PyMC and ArviZ: pymc-and-arviz.md
      - Classical tables: model-checks.md
      - Plots and reports: plots-and-reports.md
      - Model files: file-format.md
      - Coming from other tools: coming-from.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - API reference: api.md
