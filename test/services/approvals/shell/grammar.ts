/** Each may run the command that it is given. */
export const CONSTRUCTS = [
  (inner) => `ls; ${inner}`,
  (inner) => `${inner}\nls`,
  (inner) => `cd . || ${inner}`,
  (inner) => `ls && ${inner}`,
  (inner) => `ls | ${inner}`,
  (inner) => `ls & ${inner}`,
  (inner) => `( ${inner}\n)`,
  (inner) => `{ ${inner}\n} 2>&1`,
  (inner) => `{ time { ${inner}\n}; }`,
  (inner) => `echo $( ${inner}\n)`,
  (inner) => `echo "a $( ${inner}\n)"`,
  (inner) => `echo \`${inner.replace(/[\\`]/g, "\\$&")}\``,
  (inner) => `echo \${PWD:-$( ${inner}\n)}`,
  (inner) => `echo $(( $( ${inner}\n) ))`,
  (inner) => `cat <( ${inner}\n)`,
  (inner) => `ls > >( ${inner}\n)`,
  (inner) => `cat <<< "$( ${inner}\n)"`,
  (inner) => `{ cat <<END${inner.length}\n$( ${inner}\n)\nEND${inner.length}\n}`,
  (inner) => `v=$( ${inner}\n)`,
  (inner) => `v=(a $( ${inner}\n))`,
  (inner) => `[[ -n $( ${inner}\n) ]]`,
  (inner) => `if ${inner}\nthen ls; fi`,
  (inner) => `if cd .; then ls; elif ls; then ls; else ${inner}\nfi`,
  (inner) => `while ls; do ${inner}\ndone`,
  (inner) => `for v in a; do ${inner}\ndone`,
  (inner) => `for v in $( ${inner}\n); do ls; done`,
  (inner) => `case a in b) ls;; *) ${inner}\n;; esac`,
  (inner) => `case a in $( ${inner}\n)) ls;; esac`,
  (inner) => `f() { ${inner}\n}`,
  (inner) => `bash -c '${inner.replaceAll("'", "'\\''")}'`,
];

export const TOKENS =
  String.raw`ls rm npm test git cd if then fi for in do done time timeout 5 a=b export . * ? [ ] { } , ~
  ' " \ $ ( ) $( ${"`"} ; & | < > >> << 2>&1 # ! - -- é 'if' 'a=b' '*' '~' '' "'"`.match(/\S+/g);
