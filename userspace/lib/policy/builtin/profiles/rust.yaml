# cargo. Uploads go to crates.io itself, which is not listed.
network:
  allow: [index.crates.io, static.crates.io]
exec:
  # Cargo makes the folder under a longer name and renames it, which must gain it nothing.
  expect: [target*]
env:
  keep: [CARGO_TARGET_DIR, CARGO_BUILD_*, CARGO_PROFILE_*, CARGO_TERM_*, CARGO_INCREMENTAL, RUST_LOG]
