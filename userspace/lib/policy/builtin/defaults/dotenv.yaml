name: dotenv
firm: true
files:
  secret: ["/**/.env", "/**/.env.*"]
  except:
    - /**/.env.{example,sample,template,dist,defaults,schema}
    - /**/.env.*.{example,sample}
    # Published packages ship such files.
    - $WORKSPACE/**/{node_modules,site-packages}/**
    - $CACHE/**
    - $AGENTGUARD_TEMP/**
