# pip, uv and poetry. Uploads go to upload.pypi.org, which is not listed.
network:
  allow: [pypi.org, files.pythonhosted.org]
exec:
  expect: [.venv, venv]
env:
  keep: [PIP_INDEX_URL, PIP_EXTRA_INDEX_URL, UV_DEFAULT_INDEX, UV_INDEX_URL, UV_PYTHON]
