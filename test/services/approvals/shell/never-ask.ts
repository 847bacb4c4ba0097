/** Everyday commands that are read-only in `workspace()`, one a line. */
export const NEVER_ASK = String.raw`
ls
ls -la
ls -la src docs 2>/dev/null
ls -R src | head -50
ls -lt --color=never src/*.ts
ls -la .env
awk '{print $1}' README.md
awk 'NR>=10 && NR<=20' src/app.ts
awk -F: -v n=2 '/a|b/ || $n > 1 {sum += $n} END {printf "%d", sum}' README.md
git log --oneline | awk '{print $1}'
git -c color.ui=false -c core.quotepath=off status
git -c core.pager=cat log -S foo --source --all
git symbolic-ref --short refs/remotes/origin/HEAD
git cherry -v main && git name-rev HEAD && git range-diff main a b
cargo -V && rustc -V
cat grpc/roots.pem ca-certs.pem
ls app/[id]/
pwd
cat README.md
cat -n src/app.ts
cat .env.example
cat src/secrets.ts
cat 'app/[id]/page.tsx'
cat src/{app,secrets}.ts
cat lib/util.ts
cat src/../README.md
cat "$PWD/README.md"
cat "$(pwd)/README.md"
cat missing.txt 2>/dev/null || echo "not found"
cat < README.md
cat package.json | jq '.scripts'
head -n 20 src/app.ts
head -50 README.md
head -c 200 src/*.ts
tail -n +10 README.md | head -n 5
wc -l src/*.ts src/**/*.ts
nl -ba src/app.ts | sed -n '10,40p'
sed -n '1,120p' src/app.ts
sed -n -e 1p -e '$p' README.md
sed -n '/^export/,/^}/p' src/app.ts
sed -n '5,10p;20,30p' src/app.ts
sed -n '/start/,/end/{/skip/d;p}' README.md
sed -E 's/[[:space:]]+$//; s|a/b|c|g' README.md
echo hello
echo "exit code: $?"
echo $PATH
echo "on $(git branch --show-current)"
echo 'rm -rf / $(touch x)'
echo $((6 * 7))
echo done >&2
echo .env
printf '%s\n' a b | sort -r
which node npm
command -v rg >/dev/null 2>&1 && echo yes
type -a python3
test -f package.json && echo yes || echo no
[ -d node_modules ] && echo installed
[ -z "$(git status --porcelain)" ] && echo clean
[[ -f README.md && ! -d build ]] && echo ok
if [ -f .env ]; then echo present; else echo absent; fi
sort -u -k2,2 -t, README.md | uniq -c | sort -rn | head
cut -d: -f1 README.md | tr -d '\r' | tr '[:upper:]' '[:lower:]'
diff -u src/app.ts src/secrets.ts
diff -r src docs
diff <(sort README.md) <(sort docs/guide.md)
stat -c '%s %n' README.md
file src/app.ts
du -sh node_modules
du -h --max-depth=1 . | sort -h
tree -L 2 -I 'node_modules|dist'
find . -name '*.ts' -not -path './node_modules/*'
find src -type f \( -name '*.ts' -o -name '*.tsx' \) | wc -l
find . -maxdepth 2 -name node_modules -prune -o -type d -print
find . -name '.env*'
find . -name -delete
grep -n "TODO" src/app.ts
grep -rn "useState" src
grep -rn --include='*.ts' "export" .
grep -rnE 'foo|bar' . --include=*.{ts,tsx} --exclude-dir=node_modules
grep -r x . --exclude=.env --exclude='*.key'
grep -A3 -B 2 -e '-rf' README.md
grep "/api/users" src/app.ts
grep -c .env README.md
grep "end$" README.md
rg TODO
rg -n "function \w+" src --type ts
rg -l 'import' -g '*.ts' -g '!*.test.ts'
rg --files | head -100
rg --files --hidden
rg --hidden -g '!.env' TODO
rg -uu TODO src
rg -i -C 3 -- '--pre' .
jq -r '.dependencies | keys[]' package.json
jq --arg name x '.env[$name]' package.json
git status
git status --short --branch
git diff
git diff --stat HEAD~1
git diff --cached --name-only
git diff main...HEAD -- src/app.ts
git diff -U5 -- . ':!.env'
git log --oneline -10
git log -n 5 --pretty=format:'%h %an %s' --date=short
git log --graph --all --since="2 weeks ago" --author=sam
git log -p -S useState -- src
git log @{u}..HEAD
git --no-pager log -3 --stat
GIT_PAGER=cat git show HEAD
git show HEAD:src/app.ts
git show stash@{0} --stat
git blame -L 10,20 src/app.ts
git branch
git branch -avv
git branch --list 'feature/*'
git branch --contains HEAD
git tag --sort=-creatordate | head -5
git ls-files --others --exclude-standard
git ls-files .env
git check-ignore -v .env
git rev-parse --abbrev-ref HEAD
git rev-list --count HEAD
git merge-base main HEAD
git remote -v
git stash list
git reflog -5
git grep -n '/api' -- '*.ts'
git config user.email
git -C src status
node --version && npm -v
python3 --version; go version
date +%Y-%m-%d
uname -a
LC_ALL=C sort README.md
timeout 5 git status
time ls
set -euo pipefail; ls
cd src && git status 2>&1 | head
cd src && cat ../README.md
cd src; cat ../README.md
cd src || exit 1; cat ../README.md
cd src && ls && cd - && ls docs
(cd src && ls); cat README.md
for f in src/*.ts; do echo "== $f"; head -5 "$f"; done
for d in src docs; do cd $d; ls; cd ..; done
for i in {1..3}; do echo $i; done
f=src/app.ts; wc -l $f
n=$(ls | wc -l); echo "$n files"
case "$OSTYPE" in linux*) ls;; *) pwd;; esac
{ ls; pwd; } 2>&1 | tail -3
grep x <<< "some text"
ls # && rm -rf src
`;
