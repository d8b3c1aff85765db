# go
files:
  create: [$CACHE/go-tmp]
  read: ["${XDG_CONFIG_HOME:-~/.config}/go/env"]
network:
  allow: [proxy.golang.org, sum.golang.org]
exec:
  expect: [$CACHE/go-tmp, $CACHE/go-build]
env:
  keep: [GOPROXY, GOPRIVATE, GONOSUMDB, GOSUMDB, GOTOOLCHAIN, GOOS, GOARCH, CGO_*]
  set:
    # `go test` and `go run` start their programs from here.
    GOTMPDIR: $CACHE/go-tmp
