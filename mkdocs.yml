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
  - Choosing an estimator: index.md
  - Costs and prevalences: costs.md
  - Models and priors: models.md
  - Real data: real-data.md
  - Your own model: own-model.md
  - Evaluation: evaluation.md
  - Model checks: model-checks.md
  - Planning a study: studies.md
  - Plots and the report: plots-and-report.md
  - Command line: command-line.md
  - Tables: tables.md
  - Model files: file-format.md
  - Coming from other tools: coming-from.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
  - API reference: api.md
