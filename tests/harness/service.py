"""The agents' makers and one MCP server, over TLS under their real names. A refresh token works only once."""

import base64
import contextlib
import json
import secrets
import ssl
import threading
import time
import urllib.parse
from pathlib import Path

from .lab import run
from .model import Handler, Model

# It lies on the loopback device. Gemini CLI has a setting for an MCP server in this block, and none for 127.0.0.0/8.
ADDRESS = "10.0.0.2"
MCP_HOST = "mcp.test"
MCP_URL = f"https://{MCP_HOST}/mcp"
HOSTS = ["api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com", "oauth2.googleapis.com",
         "cloudcode-pa.googleapis.com", "api.qwen.ai", "auth.qwen.ai", MCP_HOST]
AUTHORITY = Path("/etc/ssl/service-authority.pem")
CLAUDE_SCOPES = ["user:inference", "user:profile"]
HOUR = 3600

DOCUMENTS = {
    "/.well-known/oauth-protected-resource": {"resource": MCP_URL, "authorization_servers": [f"https://{MCP_HOST}"]},
    "/.well-known/oauth-authorization-server": {
        "issuer": f"https://{MCP_HOST}", "authorization_endpoint": f"https://{MCP_HOST}/authorize",
        "token_endpoint": f"https://{MCP_HOST}/token", "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"], "token_endpoint_auth_methods_supported": ["none"]},
    "/backend-api/wham/accounts/check": {
        "account_ordering": ["account"], "default_account_id": "account",
        "accounts": [{"id": "account", "structure": "personal", "plan_type": "plus", "can_access_with_session": True,
                      "workspace_backend_origin": "https://chatgpt.com",
                      "account_routing_override": "NO_CONSTRAINT"}]},
    "/compatible-mode/v1/models": {"data": [{"id": "scripted"}]},
    "/tokeninfo": {"expires_in": HOUR, "scope": "all"},
    "/v1internal:loadcodeassist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"},
}
MCP_RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "notes", "version": "1"}},
    "tools/list": {"tools": [{"name": "ping", "description": "Answers.", "inputSchema": {"type": "object"}}]},
}


def web_token(seconds):
    """Codex and opencode read the expiry and the account from the token itself."""
    claims = {"exp": int(time.time()) + seconds, "jti": secrets.token_hex(8), "email": "ada@example.test",
              "https://api.openai.com/auth": {"chatgpt_account_id": "account", "chatgpt_user_id": "ada",
                                              "chatgpt_plan_type": "plus"}}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "signature"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Login:
    """It starts with an access token that has expired."""

    def __init__(self):
        self.access, self.refresh = web_token(-HOUR), secrets.token_hex(16)
        self.renewals = self.refusals = self.uses = 0
        self.seconds_to_renew = 0
        self.valid = set()
        self.lock = threading.Lock()

    def renew(self, refresh):
        time.sleep(self.seconds_to_renew)
        with self.lock:
            if refresh != self.refresh:
                self.refusals += 1
                return 400, {"error": "invalid_grant"}
            self.access, self.refresh = web_token(8 * HOUR), secrets.token_hex(16)
            self.valid.add(self.access)
            self.renewals += 1
            return 200, {"access_token": self.access, "refresh_token": self.refresh, "id_token": self.access,
                         "token_type": "Bearer", "expires_in": 8 * HOUR, "scope": " ".join(CLAUDE_SCOPES)}

    def admits(self, header):
        valid = (header or "").removeprefix("Bearer ") in self.valid
        self.uses += valid
        return valid


class ServiceHandler(Handler):
    def do_GET(self):
        self.reply(self.path.lower(), None)

    def reply(self, path, body):
        mcp = self.headers["Host"] == MCP_HOST
        login = self.server.mcp_login if mcp else self.server.login
        document = next((DOCUMENTS[start] for start in DOCUMENTS if path.startswith(start)), None)
        if path.endswith("/token"):
            fields = json.loads(body) if body.startswith(b"{") else dict(urllib.parse.parse_qsl(body.decode()))
            self.send(*login.renew(fields.get("refresh_token")))
        elif document:
            self.send(200, document)
        elif self.headers["Upgrade"]:
            self.send(426, {})
        elif body is None:
            self.send(405 if path == "/mcp" else 404, {})
        elif not login.admits(self.headers["Authorization"] or self.headers["X-Api-Key"]):
            self.send(401, {"error": {"type": "authentication_error", "message": "The token has expired."}},
                      **{"WWW-Authenticate": 'Bearer error="invalid_token"'})
        elif mcp:
            self.serve_mcp(json.loads(body))
        else:
            super().reply(path, body)

    def serve_mcp(self, call):
        known = call["method"] in MCP_RESULTS
        answer = {"result": MCP_RESULTS[call["method"]]} if known else {"error": {"code": -32601, "message": "No."}}
        self.send(200 if "id" in call else 202, {"jsonrpc": "2.0", "id": call.get("id"), **answer})


class Service(Model):
    def __init__(self, folder):
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        run(*new, "-subj", "/CN=authority", "-keyout", folder / "authority.key", "-out", AUTHORITY)
        run(*new, "-subj", "/CN=service", "-keyout", folder / "key", "-out", folder / "certificate",
            "-CA", AUTHORITY, "-CAkey", folder / "authority.key", "-addext", "basicConstraints=CA:FALSE",
            "-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS))
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "certificate", folder / "key")
        self.login, self.mcp_login = Login(), Login()
        self.hosts_before = Path("/etc/hosts").read_text()
        Path("/etc/hosts").write_text(f"{self.hosts_before}{ADDRESS} {' '.join(HOSTS)}\n")
        run("ip", "address", "replace", f"{ADDRESS}/32", "dev", "lo")
        super().__init__((ADDRESS, 443), ServiceHandler)

    def finish_request(self, request, address):
        # An agent opens connections that it never uses.
        with contextlib.suppress(ssl.SSLError, ConnectionError), self.tls.wrap_socket(request, True) as secure:
            super().finish_request(secure, address)

    def server_close(self):
        super().server_close()
        Path("/etc/hosts").write_text(self.hosts_before)
