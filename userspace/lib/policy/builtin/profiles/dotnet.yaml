# dotnet and NuGet. Uploads go to www.nuget.org, which is not listed.
files:
  # Its certificate store, with private keys, lies beside these.
  read: [&sdk "${DOTNET_ROOT:-~/.dotnet}/{dotnet,host,sdk,sdk-manifests,shared,packs,templates,metadata}", &tools ~/.dotnet/tools]
  # It makes these for its certificates and its settings, if they are missing.
  create: [~/.dotnet, ~/.local/share]
network:
  allow: [api.nuget.org, globalcdn.nuget.org]
exec:
  system: [*sdk, *tools]
  expect: ["**/bin/{Debug,Release}", $CACHE/dotnet]
  ask: [dotnet nuget push, dotnet nuget delete]
env:
  keep: [DOTNET_ENVIRONMENT, DOTNET_ROLL_FORWARD, ASPNETCORE_ENVIRONMENT, ASPNETCORE_URLS]
routine:
  # Its certificates, its note of workloads, and the named locks that it shares with programs outside
  - programs: [dotnet, MSBuild, VBCSCompiler]
    read: [~/.dotnet/corefx, /tmp/.dotnet]
    write: [~/.dotnet/corefx, /tmp/.dotnet, "${DOTNET_ROOT:-~/.dotnet}/metadata", "/usr/{lib,lib64,share}/dotnet/metadata"]
