# From the top of a clone: conda env create --file environment.yml
name: simverdict
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - bokeh >=3.9,<4
  - cf-units >=3.3
  - cftime >=1.6.4
  - charset-normalizer >=3.4
  - h5py >=3.11
  - jinja2 >=3.1
  - matplotlib-base >=3.10
  - netcdf4 >=1.7.2
  - numba >=0.64
  - numpy >=2.4.5
  - openpyxl >=3.1
  - pandas >=2.3.3
  - pillow >=10
  - pip
  - platformdirs >=4.4
  - psutil >=5.9.4
  - pyarrow >=18
  - pydantic >=2.11
  - pyflwdir >=0.5.12
  - pyproj >=3.7
  - pyyaml >=6.0.3
  - rasterio >=1.4
  - rich >=13
  - scikit-learn >=1.5
  - scipy >=1.15
  - seaborn-base >=0.13
  - statsmodels >=0.14.4
  - typer >=0.16
  - xarray >=2025.7.1
  - pip:
      - snakemake>=9.27,<10
      - snakemake-executor-plugin-slurm>=2.8
      - --editable .
