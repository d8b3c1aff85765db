# GitHub over HTTPS. It grants no token.
network:
  allow: [github.com, api.github.com, codeload.github.com, "*.githubusercontent.com"]
exec:
  ask: [git push, gh pr merge, gh release create, gh release delete, gh repo delete, gh gist create]
