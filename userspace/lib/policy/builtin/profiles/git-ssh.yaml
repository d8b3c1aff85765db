# Git over ssh, and signing, with keys that stay in the ssh agent
files:
  expose: ["~/.ssh/{config,config.d,known_hosts,known_hosts2,allowed_signers,*.pub}"]
routine:
  # ssh tries each private key's file before its public one, and updates the hosts that it knows.
  - programs: [ssh]
    read: ["~/.ssh/id_{rsa,ecdsa,ecdsa_sk,ed25519,ed25519_sk}"]
    write: [~/.ssh/known_hosts]
network:
  allow: ["github.com:22", "gitlab.com:22", "bitbucket.org:22", "codeberg.org:22"]
  sockets: [$SSH_AUTH_SOCK]
exec:
  ask: [git push]
env:
  keep: [SSH_AUTH_SOCK]
