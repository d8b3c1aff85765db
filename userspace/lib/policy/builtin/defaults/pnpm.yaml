# Node loads this into pnpm: see NODE_PRELOAD in ../../registries/tools.c. A backslash here is doubled.
name: toolchains
files:
  put:
    $CACHE/node/pnpm.cjs: |
      // Written by agentguard at each start. It gives pnpm 9 and 10 the sandbox's own store.
      const fs = require('fs'), path = require('path'), {env} = process
      const store = env.pnpm_config_store_dir
      if (store && require('worker_threads').isMainThread) {
        // These cannot be set for every program, since npm warns of them.
        env.npm_config_store_dir = store
        env.npm_config_state_dir = path.join(store, 'state')

        // pnpm refuses a node_modules whose note names another store. So it is shown its own there, while the
        // file goes on naming the one that pnpm uses outside.
        const NOTE = '.modules.yaml', STORE = /^( *"?storeDir"?: *)(.*\\S)(\\/v\\d+["']?,?)$/m
        const share = env.XDG_DATA_HOME || path.join(require('os').homedir(), '.local/share')
        const usual = path.join(env.PNPM_HOME || path.join(share, 'pnpm'), 'store')
        const unquoted = text => text.replace(/^["']/, '')
        const naming = (text, folder) => text.replace(STORE, (_, key, old, end) =>
          key + JSON.stringify(folder + end.match(/\\/v\\d+/)[0]) + (end.endsWith(',') ? ',' : ''))
        const notes = new Map(), {readFile} = fs.promises
        fs.promises.readFile = async (file, ...rest) => {
          if (typeof file !== 'string' || path.basename(file) !== NOTE) return readFile(file, ...rest)
          if (!notes.has(file)) notes.set(file, usual)
          const text = await readFile(file, ...rest), found = typeof text === 'string' && text.match(STORE)
          if (!found) return text
          if (unquoted(found[2]) !== store) notes.set(file, unquoted(found[2]))
          return naming(text, store)
        }
        process.on('exit', () => notes.forEach((outside, file) => {
          const text = fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : ''
          if (unquoted(text.match(STORE)?.[2] ?? '') === store) fs.writeFileSync(file, naming(text, outside))
        }))
      }
