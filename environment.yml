name: simkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - anywidget>=0.9
  - bqplot>=0.12.45
  - defusedxml>=0.7
  - ipywidgets>=8.1
  - joblib>=1.4
  - jupyterlab>=4.2
  - matplotlib-base>=3.8
  - nbclient>=0.10
  - numba>=0.61
  - numpy>=2.0
  - packaging>=23
  - pandas>=2.2
  - pillow>=10
  - pyproj>=3.6
  - pythreejs>=2.4.2
  - pyyaml>=6
  - scipy>=1.13
  - tqdm>=4.66
  - pip
  - pip:
      - .
