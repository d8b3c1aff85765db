# gem, bundler and rake
files:
  read: [&rvm "~/.rvm/{rubies,gems}"]
network:
  allow: [rubygems.org, index.rubygems.org]
exec:
  system: [*rvm]
  expect: [bin, vendor/bundle, $CACHE/gem]
  ask: [gem push, gem yank, gem owner, rake release]
env:
  keep: [RUBYOPT, RUBYLIB, RBENV_VERSION, RAILS_ENV, RACK_ENV, BUNDLE_GEMFILE, BUNDLE_WITH, BUNDLE_WITHOUT]
