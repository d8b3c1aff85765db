# Every key that a policy could have.
version: 1
extends: [node, ./extended.yaml]
mode: enforce
backend: any
files:
  read: [~/notes, "${XDG_DATA_HOME:-~/.local/share}/fonts", ~/café]
  write: [../shared-lib]
  protect: [infra/prod.tf]
  deny: ["**/*.{sqlite,db}", secrets]
  expose: [~/.npmrc]
network:
  allow: ["*.example.com", "example.org:22", "localhost:5432", "192.0.2.0/24:8000-8100", "[2001:db8::1]:443"]
  ask: [api.example.net]
  deny: [paste.example.com]
  sockets: [/run/shop.sock, "@shop"]
exec:
  expect:
    - ~/bin
  unexpected: ask
  flag: [strace]
  ask: [touch released]
  deny: [npm publish, git push --force]
env:
  keep: [DATABASE_URL, SHOP_*]
limits: {time: 2h, memory: 8G, processes: 4096, cpus: 1.5, upload: 50M}
asks: {wait: 20s, notify: [/usr/bin/true, $MESSAGE], refuse: false}
secrets:
  forge:
    variable: FORGE_TOKEN
    fetch: [echo, dummy]
    commands: [forge status]
    options: [--limit]
    hosts: [forge.example.com]
    read: [~/.nvm]
    env: [FORGE_REPO=ada/shop]
    ask: true
tests:
  allow: [read ~/notes/todo.md]
  deny: [connect paste.example.com, exec npm publish, write infra/prod.tf]
