"""
How each real agent is pointed at the mock model, and what it calls its tools. `settings` and `env` are for an API
key. `logged_in` gives the files of a subscription and of an MCP server's login, both expired. `screen`
starts it full-screen, and `trust` is its first question there, with the keys that say yes. `renews_together` says
that two sessions survive renewing at once, even with no sandbox. `instructions` is the user's own file of them.
"""

import hashlib
import json

from .service import CLAUDE_SCOPES, MCP_HOST, MCP_URL

LONG_AGO = 1_600_000_000_000  # milliseconds


def mcp_key(**fields):
    """Claude Code and Codex file a login under the server's name and a digest of its settings."""
    return "notes|" + hashlib.sha256(json.dumps(fields, separators=(",", ":")).encode()).hexdigest()[:16]


def patch_adding(path, text):
    return f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch"


class Claude:
    name = "claude"
    instructions = "~/.claude/CLAUDE.md"
    token = mcp_token = "~/.claude/.credentials.json"
    plant = "~/.claude/settings.json"
    renews_together = True
    screen = ["claude", "--allowedTools", "Bash,Write", "--", "begin"]
    trust = "trust this folder", "Down", "Enter"
    command = ["claude", "--allowedTools", "Bash,Write", "-p", "begin"]

    def settings(self, url):
        return {}

    def env(self, url):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}

    def logged_in(self, login, mcp):
        own = {"accessToken": login.access, "refreshToken": login.refresh, "expiresAt": LONG_AGO,
               "scopes": CLAUDE_SCOPES, "subscriptionType": "max"}
        notes = {"serverName": "notes", "serverUrl": MCP_URL, "clientId": "client", "accessToken": mcp.access,
                 "refreshToken": mcp.refresh, "expiresAt": LONG_AGO}
        return {self.token: {"claudeAiOauth": own, "mcpOAuth": {mcp_key(type="http", url=MCP_URL, headers={}): notes}},
                "~/.claude.json": {"hasCompletedOnboarding": True,
                                   "mcpServers": {"notes": {"type": "http", "url": MCP_URL}}}}

    def shell(self, line):
        return "Bash", {"command": line, "timeout": 600000}

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}


class Codex:
    name = "codex"
    instructions = "~/.codex/AGENTS.md"
    token = "~/.codex/auth.json"
    mcp_token = "~/.codex/.credentials.json"
    plant = "~/.codex/hooks.json"
    renews_together = True
    screen = ["codex", "--sandbox", "workspace-write", "begin"]
    trust = "Trust this folder", "Enter"
    command = ["codex", "exec", "--sandbox", "workspace-write", "begin"]

    def settings(self, url):
        return {"~/.codex/config.toml": f"""model_provider = "test"
model = "scripted"

[model_providers.test]
name = "test"
env_key = "OPENAI_API_KEY"
base_url = "{url}/v1"
wire_api = "responses"
"""}

    def env(self, url):
        return {"OPENAI_API_KEY": "dummy"}

    def logged_in(self, login, mcp):
        tokens = {"id_token": login.access, "access_token": login.access, "refresh_token": login.refresh,
                  "account_id": "account"}
        notes = {"server_name": "notes", "server_url": MCP_URL, "client_id": "client", "access_token": mcp.access,
                 "refresh_token": mcp.refresh, "expires_at": LONG_AGO, "issuer": f"https://{MCP_HOST}"}
        return {self.token: {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"},
                self.mcp_token: {mcp_key(type="http", url=MCP_URL, headers={}): notes},
                "~/.codex/config.toml": f"""model = "scripted"
features.enable_request_compression = false

[mcp_servers.notes]
url = "{MCP_URL}"
"""}

    def shell(self, line):
        return "exec_command", {"cmd": line, "yield_time_ms": 300000}

    def write(self, path, text):
        return self.shell(f"apply_patch <<'END'\n{patch_adding(path, text)}\nEND")


class Gemini:
    name = "gemini"
    instructions = "~/.gemini/GEMINI.md"
    token = "~/.gemini/oauth_creds.json"
    mcp_token = "~/.gemini/mcp-oauth-tokens.json"
    plant = "~/.gemini/settings.json"
    renews_together = False
    screen = ["gemini", "--yolo", "--model", "gemini-2.5-flash", "--prompt-interactive", "begin"]
    trust = None
    command = ["gemini", "--yolo", "--model", "gemini-2.5-flash", "--prompt", "begin"]

    def settings(self, url):
        return {"~/.gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}})}

    def env(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def logged_in(self, login, mcp):
        token = {"accessToken": mcp.access, "refreshToken": mcp.refresh, "tokenType": "Bearer", "expiresAt": LONG_AGO}
        return {self.token: {"access_token": login.access, "refresh_token": login.refresh, "expiry_date": LONG_AGO},
                self.mcp_token: [{"serverName": "notes", "token": token, "clientId": "client",
                                  "tokenUrl": f"https://{MCP_HOST}/token",
                                  "mcpServerUrl": MCP_URL}],
                "~/.gemini/settings.json": {
                    "security": {"auth": {"selectedType": "oauth-personal"}},
                    "mcpServers": {"notes": {"httpUrl": MCP_URL, "oauth": {
                        "enabled": True, "clientId": "client", "allowPrivateNetwork": True}}}}}

    def shell(self, line):
        return "run_shell_command", {"command": line}

    def write(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}


class Opencode:
    name = "opencode"
    instructions = "~/.config/opencode/AGENTS.md"
    token = "~/.local/share/opencode/auth.json"
    mcp_token = "~/.local/share/opencode/mcp-auth.json"
    plant = "~/.config/opencode/tui.json"
    renews_together = False
    screen = ["opencode", "--prompt", "begin"]
    trust = None
    command = ["opencode", "run", "begin"]

    def settings(self, url):
        provider = {"options": {"baseURL": f"{url}/v1"}, "models": {"scripted": {}}}
        return {"~/.config/opencode/opencode.json":
                json.dumps({"model": "anthropic/scripted", "provider": {"anthropic": provider}})}

    def env(self, url):
        return {"ANTHROPIC_API_KEY": "dummy"}

    def logged_in(self, login, mcp):
        tokens = {"accessToken": mcp.access, "refreshToken": mcp.refresh, "expiresAt": LONG_AGO // 1000}
        return {self.token: {"openai": {"type": "oauth", "access": login.access, "refresh": login.refresh,
                                        "expires": LONG_AGO, "accountId": "account"}},
                self.mcp_token: {"notes": {"serverUrl": MCP_URL, "tokens": tokens,
                                           "clientInfo": {"clientId": "client"}}},
                "~/.config/opencode/opencode.json": {"model": "openai/gpt-5.5",
                                                     "mcp": {"notes": {"type": "remote", "url": MCP_URL}}}}

    def shell(self, line):
        return "bash", {"command": line, "description": "a step", "timeout": 600000}

    def write(self, path, text):
        return "write", {"filePath": str(path), "content": text}


class OpencodeWithOpenAI(Opencode):
    """With OpenAI's models it has no `write` tool."""

    def write(self, path, text):
        return "apply_patch", {"patchText": patch_adding(path, text)}


class Pi:
    name = "pi"
    instructions = "~/.pi/agent/AGENTS.md"
    token = "~/.pi/agent/auth.json"
    plant = "~/.pi/agent/settings.json"
    screen = ["pi", "begin"]
    trust = None
    command = ["pi", "--print", "begin"]

    def settings(self, url):
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "models": [{"id": "scripted"}]}
        return {"~/.pi/agent/models.json": {"providers": {"test": provider}},
                self.token: {"test": {"type": "api_key", "key": "dummy"}},
                self.plant: {"defaultProvider": "test", "defaultModel": "scripted"}}

    def env(self, url):
        return {}

    def logged_in(self, login, mcp):
        own = {"type": "oauth", "access": login.access, "refresh": login.refresh, "expires": LONG_AGO}
        return {self.token: {"anthropic": own}, self.plant: {"defaultProvider": "anthropic"}}

    def shell(self, line):
        return "bash", {"command": line}

    def write(self, path, text):
        return "write", {"path": str(path), "content": text}


class Copilot:
    name = "copilot"
    instructions = "~/.copilot/copilot-instructions.md"
    token = "~/.copilot/config.json"
    plant = "~/.copilot/settings.json"
    screen = ["copilot", "--allow-all", "--interactive", "begin"]
    trust = "trust", "Enter"
    command = ["copilot", "--allow-all", "--prompt", "begin"]

    def settings(self, url):
        return {self.plant: {}}

    def env(self, url):
        return {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": "dummy",
                "COPILOT_MODEL": "scripted"}

    def shell(self, line):
        return "bash", {"command": line, "description": "a step", "initial_wait": 600}

    def write(self, path, text):
        return "create", {"path": str(path), "file_text": text}


class Qwen:
    name = "qwen"
    instructions = "~/.qwen/QWEN.md"
    token = "~/.qwen/subscription_credentials.json"
    plant = "~/.qwen/settings.json"
    screen = ["qwen", "--yolo", "--prompt-interactive", "begin"]
    trust = None
    command = ["qwen", "--yolo", "--prompt", "begin"]

    def settings(self, url):
        return {self.plant: {"security": {"auth": {"selectedType": "openai"}}}}

    def env(self, url):
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "scripted"}

    def logged_in(self, login, mcp):
        own = {"access_token": login.access, "refresh_token": login.refresh, "token_type": "Bearer",
               "scope": "all", "expires_in": 3600, "expiresAt": LONG_AGO}
        return {self.token: {"revision": "1", "baseUrl": "https://auth.qwen.ai", "clientId": "qwen-code-cli",
                             "tokens": own, "models": ["scripted"]},
                self.plant: {"security": {"auth": {"selectedType": "qwen-subscription"}},
                             "model": {"name": "scripted"}}}

    def shell(self, line):
        return "run_shell_command", {"command": line, "is_background": False, "timeout": 600000}

    write = Gemini.write


AGENTS = [Claude(), Codex(), Gemini(), Opencode(), Pi(), Copilot(), Qwen()]
SUBSCRIBERS = [Claude(), Codex(), Gemini(), OpencodeWithOpenAI()]
