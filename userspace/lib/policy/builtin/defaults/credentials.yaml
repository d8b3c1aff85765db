name: credentials
firm: true
files:
  deny:
    - ~/.{ssh,gnupg,aws,azure,kube,docker,oci,terraform.d,terraformrc,vault-token,pulumi,password-store,pki}
    - ~/.{netrc,git-credentials,npmrc,yarnrc.yml,pypirc,pgpass,my.cnf,s3cfg,boto,gem/credentials}
    - ~/.{m2/settings.xml,gradle/gradle.properties,cache/huggingface/token,composer/auth.json}
    - ${CARGO_HOME:-~/.cargo}/{credentials,credentials.toml}
    - ${XDG_CONFIG_HOME:-~/.config}/{gcloud,gh,glab-cli,hub,git/credentials,containers,helm,doctl,rclone,sops}
    - ${XDG_CONFIG_HOME:-~/.config}/{op,1Password,Bitwarden,keepassxc,github-copilot,anthropic}
    - ${XDG_CONFIG_HOME:-~/.config}/{google-chrome,chromium,BraveSoftware,microsoft-edge,vivaldi,opera}
    - ~/.{mozilla,thunderbird,var/app}
    - ~/snap/{firefox,chromium}
    - ~/.local/share/{keyrings,kwalletd,fish/fish_history,atuin}
    - ~/.{bash,zsh,sh,python,psql,mysql,sqlite,node_repl}_history
    - ~/.claude/{.credentials.json,.device-keys.json,sandboxes/*}
    - ~/.claude.json
    - ~/.codex/{auth.json,.credentials.json,sandboxes/*}
    - ${CLAUDE_CONFIG_DIR}/{.credentials.json,.device-keys.json,.claude.json,sandboxes/*}
    - ${CODEX_HOME}/{auth.json,.credentials.json,sandboxes/*}
    - ~/.gemini/{oauth_creds,gemini-credentials,google_accounts,mcp-oauth-tokens}.json
    - ~/.local/share/opencode/{auth,mcp-auth}.json
    - /etc/{shadow,shadow-,gshadow,gshadow-,ssl/private,pki/tls/private,krb5.keytab,kubernetes}
    - /etc/ssh/ssh_host_{rsa,ecdsa,ed25519}_key
