# A headless browser. It reaches only the hosts that the sandbox may.
files:
  read:
    # Beside these lie the profiles of Playwright's MCP server, with their cookies.
    - &browsers ${XDG_CACHE_HOME:-~/.cache}/ms-playwright/{chromium,chromium_headless_shell,firefox,webkit,ffmpeg}-*
    - /etc/{chromium,chromium.d,opt/chrome}
    # Chromium looks which machine it is on.
    - /sys/devices/virtual/dmi/id/{sys_vendor,product_name,bios_vendor,bios_version}
    - ~/.{fonts,local/share/fonts}
    - ${XDG_CONFIG_HOME:-~/.config}/fontconfig
state:
  link:
    $CACHE/xdg/ms-playwright: [*browsers]
network:
  allow: [cdn.playwright.dev, playwright.download.prss.microsoft.com]
exec:
  system: [*browsers]
  expect: [$CACHE/xdg/ms-playwright]
env:
  set:
    # Whatever profile it is given, it keeps crash reports beside your own.
    CHROME_CONFIG_HOME: $CACHE/chrome
routine:
  # Debian's start script clears out old ones.
  - programs: [find]
    read: [~/.config/chromium/Crash Reports/pending]
  - programs: [chromium, chrome, headless_shell, chrome-headless-shell, "expected:chrome*", "expected:headless_shell"]
    read: [~/.pki]
    write: [~/.pki, ~/.local/share/pki]
    # It calls these even when it is told not to.
    hosts: [update.googleapis.com, accounts.google.com, android.clients.google.com, clients2.google.com,
            content-autofill.googleapis.com, optimizationguide-pa.googleapis.com, redirector.gvt1.com]
