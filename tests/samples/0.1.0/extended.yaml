version: 1
files: {read: &more [~/more], protect: *more}
