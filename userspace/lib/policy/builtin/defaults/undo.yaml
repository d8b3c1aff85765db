name: undo
undo:
  keep: 7d
  size: 10G
  # The last two stand for the folders that hold them: virtual environments, and caches.
  skip: [node_modules, __pycache__, pyvenv.cfg, CACHEDIR.TAG]
