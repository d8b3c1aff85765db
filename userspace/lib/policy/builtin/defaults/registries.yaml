name: registries
env:
  # npm and pip are scripts, so their look at these could not be told from a theft by any other script.
  substitute:
    npm_config_userconfig=$CACHE/npmrc: [~/.npmrc]
    NETRC=$CACHE/netrc: [~/.netrc]
