# For runs that nobody watches
exec:
  unexpected: deny
asks:
  refuse: true
limits: {time: 4h, memory: 8G, processes: 4096, upload: 50M}
