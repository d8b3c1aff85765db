# npm, yarn, pnpm and bun
network:
  allow: [registry.npmjs.org, registry.yarnpkg.com, repo.yarnpkg.com, nodejs.org]
exec:
  expect: [node_modules]
  ask: [npm publish, npm unpublish, npm deprecate, yarn publish, yarn npm publish, pnpm publish, bun publish]
