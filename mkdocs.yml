site_name: jaxalg
# The root, so that links between the README, the manuals and the notebooks work in a clone too.
docs_dir: .
site_dir: build/site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  !/notebooks/
  .*

strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - pymdownx.betterem:
      smart_enable: all  # so that 2**32 is no emphasis

plugins:
  - search
  - same-dir
  - mkdocs-jupyter:
      include: ["*.ipynb"]
      cache: false
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false

nav:
  - README.md
  - Manuals:
      - docs/contract.md
      - docs/gf2.md
      - docs/codes.md
      - docs/steenrod.md
      - docs/ext.md
      - docs/proofs.md
      - docs/stark.md
      - docs/combinatorics.md
      - docs/lattice.md
      - docs/sparse.md
      - docs/scaling.md
      - docs/formats.md
      - docs/performance.md
  - Notebooks:
      - notebooks/first_steps.ipynb
      - notebooks/bicycle_code.ipynb
      - notebooks/adams_charts.ipynb
      - notebooks/fibonacci_stark.ipynb
      - notebooks/small_machine.ipynb
      - notebooks/sparse_lwe.ipynb
      - notebooks/closest_vectors.ipynb
      - notebooks/markov_field.ipynb
      - notebooks/interior_point.ipynb
      - notebooks/elastic_beam.ipynb
  - Reference:
      - docs/reference/gf2.md
      - docs/reference/codes.md
      - docs/reference/steenrod.md
      - docs/reference/ext.md
      - docs/reference/stark.md
      - docs/reference/combinatorics.md
      - docs/reference/lattice.md
      - docs/reference/sparse.md
      - docs/reference/shared.md
  - CHANGELOG.md
  - Contributing:
      - CONTRIBUTING.md
      - docs/architecture.md
      - docs/methods.md
      - docs/development.md
