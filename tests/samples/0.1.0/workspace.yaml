version: 1
extends: [./extended.yaml]
files: {read: [~/notes]}
network: {deny: [paste.example.com]}
exec: {ask: [touch], deny: [uname -a]}
