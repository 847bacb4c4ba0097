import assert from "node:assert/strict";
import { NEVER_ASK } from "./never-ask.ts";
import { workspace } from "./workspace.ts";

/** A command, then what its first reason says. */
const ASK = String.raw`
npm test                                  ⇒ 'npm' is not known to be read-only.
npm install left-pad                      ⇒ 'npm' is not known
python3 -c 'print(1)'                     ⇒ 'python3' is not known
node --version --eval 1                   ⇒ 'node' is not known
rm -rf build                              ⇒ 'rm' is not known
mkdir -p build                            ⇒ 'mkdir' is not known
curl -s example.test                      ⇒ 'curl' is not known
awk '{print > "out"}' README.md           ⇒ The 'awk' program
awk '{printf "a" | "sh"}' README.md       ⇒ The 'awk' program
awk 'BEGIN {x=1system("id")}'             ⇒ The 'awk' program
awk 'BEGIN {"id" | getline x}'            ⇒ The 'awk' program
awk 'BEGIN {ARGV[ARGC++]=".env"} 1'       ⇒ The 'awk' program
awk 'BEGIN {print ENVIRON["TOKEN"]}'      ⇒ The 'awk' program
awk 'BEGIN {f="sys" "tem"; @f("id")}'     ⇒ The 'awk' program
awk -f run.awk README.md                  ⇒ 'awk -f' is not known
awk -i inplace 1 README.md                ⇒ 'awk -i' is not known
awk 1 .env                                ⇒ likely a secret
awk 1 ../outside/data.txt                 ⇒ outside the workspace
git -c core.pager=./run.sh log            ⇒ 'git -c' is not known
git symbolic-ref HEAD refs/heads/x        ⇒ points the first at the second
git symbolic-ref -d HEAD                  ⇒ is not known
./ls                                      ⇒ './ls' is not known
sudo ls                                   ⇒ 'sudo' is not known
bash -c ls                                ⇒ 'bash' is not known
constructor                               ⇒ 'constructor' is not known
timeout 5 rm x                            ⇒ 'rm' is not known
time -p rm x                              ⇒ 'rm' is not known
command rm x                              ⇒ 'rm' is not known
set                                       ⇒ 'set' is not known
set -f                                    ⇒ 'set' is not known
ls | tee out.txt                          ⇒ 'tee' is not known
env                                       ⇒ shows the environment
printenv HOME                             ⇒ shows the environment
echo $DATABASE_URL                        ⇒ the environment variable 'DATABASE_URL'
jq -n env                                 ⇒ can read the environment
jq -n '$ENV.TOKEN'                        ⇒ can read the environment
jq -n 'import "a" as $a; $a'              ⇒ can read the environment or other files
jq --rawfile a .env -n '$a'               ⇒ 'jq --rawfile' is not known
echo hi > out.txt                         ⇒ It writes to 'out.txt'.
echo hi >> README.md                      ⇒ It writes to 'README.md'.
ls &> out.txt                             ⇒ It writes to 'out.txt'.
ls >& out.txt                             ⇒ It writes to 'out.txt'.
ls >& '$(touch x)'                        ⇒ can run code after '>&'
ls 2>| out.txt                            ⇒ It writes to 'out.txt'.
cat <> README.md                          ⇒ It writes to 'README.md'.
> README.md                               ⇒ It writes to 'README.md'.
{ ls; } > out.txt                         ⇒ It writes to 'out.txt'.
echo x 1< README.md > /dev/stdout         ⇒ unusual file descriptor
echo x < README.md 1>&0                   ⇒ unusual file descriptor
echo x < README.md > /dev/stdin           ⇒ It writes to '/dev/stdin'.
echo x < README.md > /dev/fd/0            ⇒ It writes to '/dev/fd/0'.
ls {fd}> /dev/null                        ⇒ unusual file descriptor
ls > "$(echo x)"                          ⇒ a file that is known only when it runs
grep -r x /dev/stdin < .                  ⇒ '.' is a folder
sort -o README.md README.md               ⇒ 'sort -o' is not known
sort -uo out README.md                    ⇒ 'sort -o' is not known
sort README.md --output=out               ⇒ 'sort --output' is not known
sort --out out README.md                  ⇒ 'sort --out' is not known
sort --compress-program=sh README.md      ⇒ 'sort --compress-program' is not known
sort --files0-from=README.md              ⇒ 'sort --files0-from' is not known
cd odd && sort *                          ⇒ 'sort --output' is not known
uniq README.md out.txt                    ⇒ writes to its second operand
uniq src/*.ts                             ⇒ writes to its second operand
xxd README.md out.hex                     ⇒ writes to its second operand
tree -o out.txt                           ⇒ 'tree -o' is not known
tree -Lo 1 out.txt                        ⇒ 'tree -Lo' is not known
file -C -m magic                          ⇒ 'file -C' is not known
date -s tomorrow                          ⇒ 'date -s' is not known
date 01010000                             ⇒ 'date 01010000' is not known
hostname other                            ⇒ 'hostname other' is not known
sed -i 's/a/b/' README.md                 ⇒ 'sed -i' is not known
sed -ni 1p README.md                      ⇒ 'sed -i' is not known
sed -n '1w out' README.md                 ⇒ script '1w out' is not known
sed 's/a/b/w out' README.md               ⇒ script 's/a/b/w out' is not known
sed 's/a/date/e' README.md                ⇒ script 's/a/date/e' is not known
sed -n '1p;r /etc/passwd' README.md       ⇒ is not known
sed -e 1p -e '1e date' README.md          ⇒ script '1e date' is not known
sed 's/[/]/p;s/w out/' README.md          ⇒ is not known
sed 'w out' -e p README.md                ⇒ script 'w out' is not known
find . -name '*.log' -delete              ⇒ 'find -delete' is not known
find . -exec rm {} \;                     ⇒ 'find -exec' is not known
find . -fprint out.txt                    ⇒ 'find -fprint' is not known
find -L . -name x                         ⇒ 'find -L' is not known
find . -files0-from list                  ⇒ 'find -files0-from' is not known
find . -name '*.ts' | xargs wc -l         ⇒ its arguments from its input
cat README.md | sh                        ⇒ takes its code
rg --pre ./run.sh x                       ⇒ 'rg --pre' is not known
rg --hostname-bin=./run.sh x              ⇒ 'rg --hostname-bin' is not known
rg -z x                                   ⇒ 'rg -z' is not known
grep -d recurse x .                       ⇒ 'grep -d' is not known
grep --recur x .                          ⇒ 'grep --recur' is not known
printf -v PATH .                          ⇒ sets a variable
printf '%n' PATH                          ⇒ sets a variable
test -v 'a[$(touch x)]'                   ⇒ The test '-v' can run code.
[ "$(echo -v)" x ]                        ⇒ operators are known only when it runs
[ -n $(echo x) ]                          ⇒ operators are known only when it runs
[[ -v a ]]                                ⇒ The test '-v' can run code.
[[ 'a[$(touch x)]' -eq 1 ]]               ⇒ can run code
git push origin main                      ⇒ 'git push' is not known
git commit -m fix                         ⇒ 'git commit' is not known
git checkout -- .                         ⇒ 'git checkout' is not known
git stash                                 ⇒ 'git stash' is not known
git branch topic                          ⇒ creates a branch or a tag
git branch -v topic                       ⇒ creates a branch or a tag
git branch -D topic                       ⇒ 'git branch -D' is not known
git tag v1                                ⇒ creates a branch or a tag
git remote add origin x                   ⇒ 'git remote add' is not known
git reflog expire --all                   ⇒ 'git reflog expire' is not known
git config user.name x                    ⇒ can change settings
git config --list                         ⇒ 'git config --list' is not known
git diff --output=out.patch               ⇒ 'git diff --output' is not known
git log --format --output=out             ⇒ 'git log --output' is not known
git diff --ext-diff                       ⇒ 'git diff --ext-diff' is not known
git diff --no-index a b                   ⇒ 'git diff --no-index' is not known
git grep -O x                             ⇒ 'git grep -O' is not known
git -c core.fsmonitor=./run.sh status     ⇒ 'git -c' is not known
git --git-dir=bare log                    ⇒ 'git --git-dir=bare' is not known
git -C bare status                        ⇒ looks like a bare repository
cd bare/objects && git log                ⇒ looks like a bare repository
GIT_EXTERNAL_DIFF=./run.sh git diff       ⇒ It sets 'GIT_EXTERNAL_DIFF'
PAGER=./run.sh git log                    ⇒ It sets 'PAGER'
PATH=.; ls                                ⇒ It sets 'PATH'
for PATH in .; do ls; done                ⇒ It sets 'PATH'
export FOO=1                              ⇒ 'export' is not known
cat /etc/passwd                           ⇒ It reads '/etc/passwd', which is outside the workspace.
cat ../outside/data.txt                   ⇒ outside the workspace
cat ../project-other/x                    ⇒ outside the workspace
cat ~/notes.txt                           ⇒ outside the workspace
cat $HOME/notes.txt                       ⇒ outside the workspace
cat ~root/notes.txt                       ⇒ known only when it runs
cat {README.md,../outside/data.txt}       ⇒ outside the workspace
cat .{.,}/outside/data.txt                ⇒ outside the workspace
cat links/out/x.txt                       ⇒ outside the workspace
cat links/out/../data.txt                 ⇒ outside the workspace
cat links/o*/x.txt                        ⇒ outside the workspace
cat .?/outside/data.txt                   ⇒ outside the workspace
cat /proc/self/cwd/README.md              ⇒ outside the workspace
wc -l < ../outside/data.txt               ⇒ outside the workspace
head README.md -n ../outside/data.txt     ⇒ outside the workspace
echo ../*                                 ⇒ outside the workspace
ls ..                                     ⇒ outside the workspace
find / -name x                            ⇒ outside the workspace
test -f ~/notes.txt                       ⇒ outside the workspace
grep -f ../outside/data.txt README.md     ⇒ outside the workspace
grep -R x links --exclude=settings        ⇒ outside the workspace
rg x ../outside                           ⇒ outside the workspace
git diff README.md ../outside/data.txt    ⇒ outside the workspace
git -C ../outside log                     ⇒ outside the workspace
cd .. && ls                               ⇒ outside the workspace
cd                                        ⇒ outside the workspace
cd src | cat ../outside/data.txt          ⇒ outside the workspace
cd src & cat ../outside/data.txt          ⇒ outside the workspace
(cd src); cat ../outside/data.txt         ⇒ outside the workspace
true || cd src; cat ../outside/data.txt   ⇒ outside the workspace
true || cd src && cat ../outside/data.txt ⇒ outside the workspace
cd missing; cat ../outside/data.txt       ⇒ outside the workspace
cd src < missing; cat ../outside/data.txt ⇒ outside the workspace
cd lib && cd .. && cat ../outside/x       ⇒ a folder that is known only when it runs
cd lib/../..                              ⇒ a folder that is known only when it runs
cd src/lib; while true; do cd ..; done    ⇒ outside the workspace
for i in 1; do break; cd src; done; ls .. ⇒ outside the workspace
f=README.md; true && f=/etc/x; cat $f     ⇒ outside the workspace
cat .env                                  ⇒ It reads '.env', which is likely a secret.
grep -rn TODO .                           ⇒ likely a secret
cat $(ls)                                 ⇒ An argument of 'cat' is known only when it runs.
f='a /etc/passwd'; cat $f                 ⇒ known only when it runs
f=README.md; fa=/etc/x; cat $f{a,}        ⇒ cannot be followed
head -100c ../outside/data.txt            ⇒ 'head -1' is not known
git log -pn --output=out                  ⇒ 'git log -n --output=out' is not known
sed 's/[^]/p/;s/]/w out/' README.md       ⇒ is not known
cat {x},.env}                             ⇒ known only when it runs
cat $'\x2eenv'                            ⇒ known only when it runs
$EDITOR README.md                         ⇒ The name of its program is known only when it runs.
$(echo rm) x                              ⇒ The name of its program
eval ls                                   ⇒ 'eval' runs text as a command.
ls() { rm x; }; ls                        ⇒ defines a function
coproc ls                                 ⇒ cannot be followed
for ((i = 0; i < 3; i++)); do ls; done    ⇒ cannot be followed
x='a[$(touch y)]'; echo $((x))            ⇒ Arithmetic on 'x' can run code.
x='a[$(touch y)]'; ((x))                  ⇒ Arithmetic on 'x' can run code.
x='$(touch y)'; echo @{x@P}               ⇒ can run code
x='$(touch y)'; echo {$,}{x@P}            ⇒ mixes braces and expansions
x='a[$(touch y)]'; echo @{!x}             ⇒ can run code
x='a[$(touch y)]'; echo @{PWD:x}          ⇒ can run code
x='a[$(touch y)]'; echo @{x[x]}           ⇒ can run code
a[$(touch y)]=1                           ⇒ 'touch' is not known
echo @{x:-$(touch y)}                     ⇒ 'touch' is not known
echo @{x:=1}                              ⇒ set a variable
ls !(a)                                   ⇒ depends on the shell's settings
echo "unclosed                            ⇒ not valid shell syntax
echo $(if)                                ⇒ not valid shell syntax
ls &&                                     ⇒ not valid shell syntax
`.replace(/@\{/g, "${");

const rows = (table) => table.trim().split("\n");

describe("shell commands", () => {
  it("never ask when they only read the workspace", () => {
    const { analyze } = workspace();
    const asking = rows(NEVER_ASK).flatMap((command) =>
      analyze(command).parts.flatMap((part) => (part.readOnly ? [] : `${command}: ${part.reason}`)),
    );
    assert.deepEqual(asking, []);
  });

  it("otherwise ask, and say why", () => {
    const { analyze } = workspace();
    const wrong = rows(ASK).flatMap((row) => {
      const [command, expected] = row.split(/ +⇒ /);
      const reason = analyze(command).parts.find((part) => !part.readOnly)?.reason;
      return reason?.replaceAll("`", "'").includes(expected) ? [] : `${command}: ${reason}`;
    });
    assert.deepEqual(wrong, []);
  });
});
