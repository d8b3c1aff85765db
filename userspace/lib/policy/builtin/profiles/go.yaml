# go
files:
  create: [$CACHE/go-tmp]
network:
  allow: [proxy.golang.org, sum.golang.org]
exec:
  expect: [$CACHE/go-tmp, $CACHE/go-build, $CACHE/go]
env:
  keep: [GOTOOLCHAIN, GOOS, GOARCH, CGO_*]
  set:
    # `go test` and `go run` start their programs from here.
    GOTMPDIR: $CACHE/go-tmp
