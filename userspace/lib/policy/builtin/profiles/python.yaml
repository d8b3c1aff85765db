# pip, uv and poetry. Uploads go to upload.pypi.org, which is not listed.
network:
  allow: [pypi.org, files.pythonhosted.org]
exec:
  expect: [.venv, venv]
env:
  keep: [UV_PYTHON]
