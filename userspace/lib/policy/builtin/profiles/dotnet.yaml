# dotnet and NuGet. Uploads go to www.nuget.org, which is not listed.
network:
  allow: [api.nuget.org, globalcdn.nuget.org]
exec:
  expect: ["**/bin/{Debug,Release}", $CACHE/nuget, $CACHE/dotnet]
  ask: [dotnet nuget push, dotnet nuget delete]
env:
  keep: [DOTNET_ENVIRONMENT, DOTNET_NOLOGO, DOTNET_ROLL_FORWARD, ASPNETCORE_ENVIRONMENT, ASPNETCORE_URLS]
