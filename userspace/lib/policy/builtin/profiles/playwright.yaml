# A headless browser. It reaches only the hosts that the sandbox may.
network:
  allow: [cdn.playwright.dev, playwright.download.prss.microsoft.com]
exec:
  expect: [$CACHE/xdg/ms-playwright]
