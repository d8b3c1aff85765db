"""
The workflows. A script runs once in each round, whose number is $n, and finds what the rounds before it left. What it
prints must be `says`, so tools' chatter goes to standard error. home.py has the other names that start with $.
"""

from dataclasses import dataclass, field

import pytest

# Where `make test` runs it: on both back ends, only on the machine's own kernel, or not at all.
BOTH, NATIVE, LONG = [], [pytest.mark.slow_in_guest], [pytest.mark.long]


@dataclass
class Workflow:
    name: str
    profiles: str
    marks: list
    script: str
    files: dict = field(default_factory=dict)
    set_up: str = ""
    says: str = "greetings"


def linked(*packages):
    """Installs these as pnpm would, by links, since a guest is slow to copy them."""
    return "mkdir -p node_modules/.bin; " + "".join(
        f"ln -s $modules/{package} node_modules; ln -s $modules/.bin/{command} node_modules/.bin; "
        for package, command in ((name.partition(":")[0], name.rpartition(":")[2]) for name in packages))


PACKAGE = {"package.json": '{"name": "app", "version": "1.0.0", "license": "MIT"}\n'}
PAGE = {"package.json": '{"type": "module"}', "index.html": '<script type="module" src="/main.js"></script>',
        "main.js": "console.log('greetings')\n", "vite.config.js": "export default {build: {modulePreload: false}}\n"}

NODE = [
    Workflow("npm-install", "node", NATIVE, "npm install greet$n >&2; npx greet$n", PACKAGE),
    Workflow("npm-ci", "node", LONG, "npm ci >&2; npm test --silent",
             {"package.json": '{"scripts": {"test": "greet1"}}'}, "npm install greet1"),
    Workflow("npx", "node", NATIVE, "npx --yes greet$n"),
    Workflow("npm-pack", "node", LONG, "npm pack --silent", PACKAGE, says="app-1.0.0.tgz"),
    Workflow("yarn-1", "node", NATIVE, "yarn add greet$n >&2; yarn --silent greet$n", PACKAGE),
    Workflow("yarn-berry", "node", NATIVE, "berry add greet$n >&2; berry greet$n", PACKAGE),
    Workflow("yarn-berry-run", "node", LONG, "berry install >&2; berry greet1", PACKAGE, "berry add greet1"),
    Workflow("pnpm-9", "node", LONG, "pnpm9 add greet$n >&2; pnpm9 install >&2; pnpm9 exec greet$n", PACKAGE),
    Workflow("pnpm-10", "node", NATIVE, "pnpm10 add greet$n >&2; pnpm10 install >&2; pnpm10 exec greet$n", PACKAGE),
    Workflow("pnpm-handover", "node", LONG, """mkdir $n; echo {} >$n/package.json; pnpm10 -C $n add greet1 >&2
        cd $((n > 1 ? n - 1 : n)); pnpm10 add greet2 >&2; node_modules/.bin/greet2"""),
    Workflow("pnpm-dlx", "node", LONG, "pnpm10 --silent dlx greet$n", PACKAGE),
    Workflow("vite-build", "node", NATIVE, "npx vite build >&2; node dist/assets/*.js", PAGE, linked("vite")),
    Workflow("vite-serve", "node", LONG, "node serve.js", {**PAGE, "serve.js": """
        const server = await (await import('vite')).createServer({logLevel: 'warn', optimizeDeps: {entries: []}})
        await server.listen()
        console.log((await (await fetch(server.resolvedUrls.local[0] + 'main.js')).text()).match(/greetings/)[0])
        await server.close()"""}, linked("vite")),
    Workflow("vitest", "node", NATIVE, "npx vitest run >&2; echo greetings", {
        **PAGE, "a.test.js": "import {test, expect} from 'vitest'\ntest('a', () => expect(1 + 1).toBe(2))\n"},
        linked("vitest")),
    Workflow("jest", "node", NATIVE, "npx jest >&2; echo greetings", {
        **PACKAGE, "a.test.js": "test('a', () => expect(1 + 1).toBe(2))\n"}, linked("jest")),
    Workflow("husky", "node", NATIVE, "npm run --silent prepare; git commit -q --allow-empty -m $n 2>&1", {
        "package.json": '{"scripts": {"prepare": "husky"}}', ".husky/pre-commit": "echo greetings\n"},
        linked("husky")),
    Workflow("tsc", "node", LONG, "npx tsc; node a.js", {
        "tsconfig.json": '{"compilerOptions": {"lib": ["es5"], "types": [], "skipLibCheck": true}}',
        "a.ts": "declare const console: any\nconsole.log('greetings')\n"}, linked("typescript:tsc")),
    Workflow("playwright", "node playwright", LONG, "node browse.js; test -s shot.png; rm shot.png", {"browse.js": """
        const server = require('http').createServer((_, reply) => reply.setHeader('content-type', 'text/html')
            .end(`<button onclick="this.innerText = 'greetings'">a</button>`)).listen(0, '127.0.0.1', async () => {
            const browser = await require('playwright-core').chromium.launch(
                {executablePath: '/usr/bin/chromium', timeout: 0, args: ['--disable-gpu', '--disable-quic']})
            const page = await browser.newPage()
            page.setDefaultTimeout(0)
            await page.goto(`http://127.0.0.1:${server.address().port}`)
            await page.click('button')
            await page.screenshot({path: 'shot.png'})
            console.log(await page.innerText('button'))
            await browser.close()
            server.close()
        })"""}, linked("playwright-core")),
]

PYPROJECT = {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'}

PYTHON = [
    Workflow("venv", "python", LONG, "python3 -m venv --clear .venv; .venv/bin/python -c 'print(\"greetings\")'"),
    Workflow("pip", "python", NATIVE, ".venv/bin/python -m pip install greet$n >&2; .venv/bin/greet$n",
             set_up="python3 -m venv --without-pip --system-site-packages .venv"),
    Workflow("pytest", "python", NATIVE, "python3 -m pytest -q >&2; echo greetings",
             {"test_a.py": "def test_a(tmp_path):\n    assert (tmp_path / 'a').write_text('a') == 1\n"}),
    Workflow("multiprocessing", "python", NATIVE, "python3 pool.py", {"pool.py": """if __name__ == '__main__':
        import multiprocessing
        for method in 'fork', 'forkserver', 'spawn':
            context = multiprocessing.get_context(method)
            with context.Pool(2) as pool, context.Manager() as manager:
                words = manager.list(pool.map(str.lower, ['GREET', 'INGS']))[:]
        print(''.join(words))"""}),
    Workflow("uv-pip", "python", LONG, "uv venv -q --allow-existing; uv pip install greet$n; .venv/bin/greet$n"),
    Workflow("uv-run", "python", LONG, "uv add greet$n; uv run greet$n", PYPROJECT),
    Workflow("uvx", "python", LONG, "uvx greet$n"),
    Workflow("pre-commit", "python", LONG, "echo $n >a; git add a; git commit -qm $n 2>&1 | grep -x greetings",
             {".pre-commit-config.yaml": "repos: [{repo: local, hooks: [{id: a, name: a, entry: echo greetings, "
                                         "language: system, pass_filenames: false, verbose: true}]}]\n"},
             "pre-commit install"),
    Workflow("pre-commit-clone", "python", LONG, "pre-commit run --all-files --verbose | grep -x greetings", {
        "hooks/.pre-commit-hooks.yaml": "[{id: a, name: a, entry: greet, language: script, pass_filenames: false}]\n",
        "hooks/greet": "#!/bin/sh\necho greetings\n"},
        """(cd hooks; chmod +x greet; git init -q; git add .; git commit -qm first; git tag v1)
        echo "repos: [{repo: $PWD/hooks, rev: v1, hooks: [{id: a}]}]" >.pre-commit-config.yaml"""),
]

CRATE = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'

RUST = [
    Workflow("cargo-new", "rust", LONG, "cargo new --vcs git app$n; cd app$n; cargo run", says="Hello, world!"),
    Workflow("cargo-build", "rust", LONG, """cargo add greet$n
        echo "fn main() { println!(\\"{}\\", greet$n::WORD) }" >src/main.rs; cargo build; target/debug/app""",
             {"Cargo.toml": CRATE, "src/main.rs": "", "build.rs": "fn main() {}\n"}),
    Workflow("cargo-test", "rust", LONG, "touch src/lib.rs; cargo test >&2; echo greetings", {
        "Cargo.toml": CRATE, "src/lib.rs": "/// ```\n/// app::a()\n/// ```\npub fn a() {}\n#[test]\nfn b() { a() }\n"}),
    Workflow("cargo-git", "rust", LONG, "cargo run", {
        "Cargo.toml": CRATE, "src/main.rs": 'fn main() { println!("{}", greet::WORD) }\n',
        "greet/Cargo.toml": CRATE.replace("app", "greet"), "greet/src/lib.rs": 'pub const WORD: &str = "greetings";\n'},
        """(cd greet; git init -q; git add .; git commit -qm first)
        printf '[dependencies]\\ngreet = { git = "file://%s/greet" }\\n' "$PWD" >>Cargo.toml"""),
]

MODULE = {"go.mod": "module example.test/app\ngo 1.19\n"}

GO = [
    Workflow("go-run", "go", LONG, """
        echo "package main; import greet \\"example.test/greet$n\\"; func main() { println(greet.Word) }" >main.go
        go mod tidy; go run . 2>&1""", MODULE),
    Workflow("go-test", "go", LONG, "go vet; go test -count=1 >&2; echo greetings", {
        **MODULE, "a_test.go": 'package app\nimport "testing"\nfunc TestA(t *testing.T) { t.TempDir() }\n'}),
    Workflow("go-build", "go", LONG, "go build; ./app 2>&1",
             {**MODULE, "main.go": 'package main\nfunc main() { println("greetings") }\n'}),
]

MAIN = {"src/main/java/Main.java": """public class Main { public static void main(String[] words) throws Exception {
    java.io.File.createTempFile("main", null).delete();
    System.out.println("greetings"); } }\n"""}
PLUGINS = "".join(f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
                  for name, version in {"resources": "3.3.0", "compiler": "3.10.1", "jar": "3.3.0",
                                        "install": "3.1.0"}.items())
POM = {**MAIN, "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>
    <groupId>test.example</groupId><artifactId>app</artifactId><version>1</version>
    <properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding></properties><build><plugins>{PLUGINS}</plugins>
    </build><dependencies><dependency><groupId>test.example</groupId><artifactId>greet${{n}}</artifactId>
    <version>1.0</version></dependency></dependencies></project>\n"""}
BUILD_GRADLE = """plugins { id 'application' }
    repositories { maven { url = '$maven'; allowInsecureProtocol = true } }
    dependencies { implementation "test.example:greet${n}:1.0" }
    application { mainClass = 'Main' }\n"""

JAVA = [
    Workflow("javac", "", NATIVE, "javac -d out src/main/java/Main.java; java -cp out Main", MAIN),
    Workflow("maven", "java", LONG,
             "mvn -B -Dn=$n compile jar:jar install:install >&2; java -cp target/app-1.jar Main", POM),
    Workflow("gradle", "java", LONG, "gradle -q -Pn=$n run",
             {**MAIN, "settings.gradle": "", "build.gradle": BUILD_GRADLE}),
    Workflow("gradle-jdk", "java", LONG, "gradle -q -Pn=$n run", {
        **MAIN, "settings.gradle": "", "gradle.properties": "org.gradle.java.installations.auto-detect=false\n",
        "build.gradle": BUILD_GRADLE + "java.toolchain.languageVersion = JavaLanguageVersion.of(25)\n"},
        # As Gradle leaves one that it has downloaded. The programs find their libraries by their own place.
        """mkdir -p ~/.gradle/jdks/25; cd ~/.gradle/jdks/25; cp -rL $conda/lib/jvm/{bin,conf,lib,release} .
        touch .ready provisioned.ok"""),
]

RUBY = [
    Workflow("gem", "ruby", NATIVE, "gem install greet$n >&2; ruby -r greet$n -e ''"),
    Workflow("gem-installed", "", NATIVE, "ruby -r greet1 -e ''", set_up="gem install greet1"),
    Workflow("bundler", "ruby", LONG, "bundle add greet$n >&2; bundle exec greet$n",
             {"Gemfile": "source 'https://rubygems.org'\n"}),
    Workflow("rake", "ruby", NATIVE, "rake", {"Rakefile": """require 'tmpdir'
        task(:default) { Dir.mktmpdir { |folder| sh "echo greetings | tee #{folder}/a", verbose: false } }"""}),
]

SOURCE = {"main.c": 'int puts(const char *);\nint main(void) { puts("greetings"); }\n'}

C = [
    Workflow("make", "", BOTH, "make -sB -j2 main; ./main", SOURCE),
    Workflow("cmake", "", NATIVE, "rm -rf build; cmake -B build >&2; cmake --build build >&2; build/main", {
        **SOURCE, "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a C)\n"
                                    "add_executable(main main.c)\n"}),
    Workflow("ccache", "", BOTH, "ccache cc -c main.c; ccache cc -c main.c; cc -o main main.o; ./main", SOURCE),
    Workflow("gdb", "", NATIVE, "gdb -batch -ex 'break main' -ex run -ex continue ./main | grep -x greetings", SOURCE,
             "cc -g -o main main.c"),
]

DOTNET = [
    Workflow("dotnet-new", "dotnet", LONG, "dotnet new console -o app$n >&2; dotnet run --project app$n",
             says="Hello, World!"),
    Workflow("dotnet-restore", "dotnet", LONG, "dotnet add package greet$n -v 1.0.0 >&2; dotnet run", {
        "a.cs": 'System.Console.WriteLine("greetings");\n',
        "app.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
                      "<TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>\n"}),
]

OTHERS = [
    Workflow("tmux", "", BOTH, """tmux new-session -d -s work$n 'echo greetings >out; tmux wait-for -S done; cat'
        tmux wait-for done; tmux list-windows -t work$n -F "#I $(cat out)"; tmux kill-session -t work$n""",
             says="1 greetings"),
    Workflow("sqlite3", "", BOTH, """sqlite3 a.db 'pragma journal_mode = wal; create table if not exists t(a);
        insert into t values (1)' >&2; sqlite3 a.db "select count(*) = $n, 2 from t" """, says="1 + 2"),
    Workflow("git-commit", "", BOTH, """echo $n >a; touch a.swp; git add -A; git commit -qm $n; echo b >>a
        git stash -q; git stash pop -q; git st; git checkout -q a""", says=" M a"),
    Workflow("git-rebase", "", NATIVE, """git switch -qc topic$n; echo greetings >a$n; git add .; git commit -qm a
        git switch -q main; git commit -q --allow-empty -m b; git rebase -q main topic$n; git switch -q main
        git merge -q topic$n; git gc -q; cat a$n"""),
    Workflow("git-clone", "", NATIVE, """folder=$(mktemp -d); git clone -q . $folder/a; git worktree add -q $folder/b
        cat $folder/a/word; git worktree remove $folder/b; git branch -qD b; rm -rf $folder""",
             {"word": "greetings\n"}),
    Workflow("vim", "", NATIVE, "vim --not-a-term -c 'normal ccgreetings' -c x out >/dev/null; cat out"),
]

WORKFLOWS = NODE + PYTHON + RUST + GO + JAVA + RUBY + C + DOTNET + OTHERS
