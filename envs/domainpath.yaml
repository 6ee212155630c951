# For --sdm conda. The package itself is not installed here, where a copy would go stale:
# domainpath.post-deploy.sh points this environment at the one that runs the workflow.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:  # the same versions as in requirements.txt
      - annotated-types==0.9.0
      - av==19.2.0
      - beautifulsoup4==4.15.0
      - filelock==4.7.0
      - h5py==3.16.0
      - huggingface-hub==2.10.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - opencv-contrib-python-headless==5.1.0.95
      - pandas==3.1.2
      - pathvalidate==3.3.1
      - pillow==13.1.0
      - pillow-heif==1.10.0
      - pooch==1.9.0
      - pot==0.9.7.post1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pymatreader==1.3.2
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - skada==0.6.0
      - threadpoolctl==3.8.0
      - tokenizers==0.23.3
      - tqdm==4.70.2
