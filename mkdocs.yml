site_name: Vicinal
site_description: Graph neural networks for tables, databases and molecules
strict: true
use_directory_urls: false  # The site then opens from a folder too, though its search needs a server.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

extra_css:
  - manual.css

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [tools/manual.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, returns_named_value: false, returns_multiple_items: false}
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Jobs:
      - Nodes: predicting.md
      - Edge labels: links.md
      - Recommendations: recommending.md
      - Knowledge graphs: knowledge-graphs.md
      - Molecules and whole graphs: graphs.md
      - The future: future.md
      - Rows with dates: time.md
      - Large graphs: large.md
  - Your data:
      - Files: files.md
      - Tables: tables.md
      - Databases: databases.md
      - Text: text.md
  - Trusting and deploying:
      - Auto and the verdict: auto.md
      - Decisions: decisions.md
      - Serving: serving.md
      - scikit-learn: scikit-learn.md
      - The model file: model-file.md
  - PyTorch:
      - Layers: layers.md
      - Training loops: training-loops.md
      - Your own layers: own-layers.md
      - Export: export.md
      - Coming from PyG: from-pyg.md
      - Methods: methods.md
  - Course:
      - course/index.md
      - course/1-signals.md
      - course/2-spectral-layers.md
      - course/3-message-passing.md
      - course/4-attention.md
      - course/5-fixed-points.md
      - course/6-expressive-power.md
      - course/7-images-and-text.md
      - course/8-autoencoders.md
  - Reference:
      - Commands and options: reference/commands.md
      - Python API: reference/vicinal.md
      - reference/nn.md
      - reference/models.md
      - reference/ops.md
      - reference/sampling.md
      - reference/spectral.md
      - reference/wl.md
      - reference/builders.md
      - reference/plot.md
      - reference/sklearn.md
  - About:
      - Benchmarks: benchmarks.md
      - Contributing: contributing.md
