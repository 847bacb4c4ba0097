import { type Arguments, parseArguments, valuesOf } from "./flags.ts";
import { type Inspection, shown } from "./inspection.ts";
import { inspectDiff, inspectGrep, inspectRipgrep } from "./searches.ts";

/** A program that changes nothing as long as it is given only the listed flags. */
export interface Reader {
  /** In the notation of flags.ts. A flag that takes a value in only one of GNU and BSD is left out. */
  flags: string;
  /** Files whose contents it reads, paths that it only looks at, a pattern that each must fit, or a check of its own. */
  operands: "contents" | "names" | RegExp | ((args: Arguments, inspection: Inspection) => void);
  /** Further operands are files that it writes. */
  maxOperands?: number;
}

const TEXT = /^/;
const NONE = /(?!)/;
const PROGRAM_NAME = /^[\w.+-]+$/;
const CHECKSUM: Reader = { flags: "-bt --tag", operands: "contents" };
const SED_FLAGS = "-nErsuz -e= --quiet --silent --regexp-extended --expression=";
const AWK_FLAGS = "-Fv=";
const HEAD_FLAGS = "-# -qv -cn= --bytes= --lines= --quiet --silent --verbose";

const GREP: Reader = {
  flags: `-# -EFGPiyvwxcLloqsbHhnTZzaIUrR -emABC= -f< --regexp= --file< --extended-regexp --fixed-strings --basic-regexp
    --perl-regexp --ignore-case --invert-match --word-regexp --line-regexp --count --files-with-matches
    --files-without-match --only-matching --quiet --silent --no-messages --byte-offset --with-filename --no-filename
    --line-number --null --text --recursive --line-buffered --max-count= --after-context= --before-context= --context?
    --color? --colour? --binary-files= --include= --exclude= --exclude-dir= --no-group-separator`,
  operands: inspectGrep,
};

export const READERS = new Map<string, Reader>(
  Object.entries({
    awk: { flags: AWK_FLAGS, operands: inspectAwk },
    basename: { flags: "-az -s=", operands: TEXT },
    cat: { flags: "-AbeEnstTuv --number --number-nonblank --show-all --show-ends --show-tabs", operands: "contents" },
    cksum: CHECKSUM,
    cmp: { flags: "-bls -n= --silent --quiet", operands: "contents" },
    column: { flags: "-tx -cs=", operands: "contents" },
    comm: { flags: "-123", operands: "contents" },
    cut: { flags: "-ns -bcdf= --bytes= --characters= --delimiter= --fields= --complement", operands: "contents" },
    // Any other operand sets the clock.
    date: { flags: "-uR -I? --utc --iso-8601? --rfc-3339=", operands: /^\+/ },
    df: { flags: "-hHikPT", operands: "names" },
    diff: {
      flags: `-abBcdEiNpqrstuwyZ -CUIWx= --brief --recursive --new-file --unified? --context? --color? --side-by-side
        --suppress-common-lines --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-case
        --strip-trailing-cr --exclude= --label= --width=`,
      operands: inspectDiff,
    },
    dirname: { flags: "-z", operands: TEXT },
    du: {
      flags: "-abchkmsx -d= --all --max-depth= --summarize --human-readable --total --apparent-size --exclude=",
      operands: "names",
    },
    egrep: GREP,
    fgrep: GREP,
    file: { flags: "-bhiIkL --brief --mime --mime-type --mime-encoding", operands: "contents" },
    fold: { flags: "-bs -w=", operands: "contents" },
    grep: GREP,
    head: { flags: HEAD_FLAGS, operands: "contents" },
    hexdump: { flags: "-bcCdovx -ns=", operands: "contents" },
    hostname: { flags: "-s", operands: NONE },
    id: { flags: "-gGnu", operands: NONE },
    jq: {
      flags: `-acCejMnrRsS --raw-output --raw-input --compact-output --join-output --null-input --slurp --sort-keys
        --exit-status --tab --indent= --arg== --argjson==`,
      operands: inspectJq,
    },
    ls: {
      flags: `-1aAbBcCdfFgGhiklmnopqQrRsStuUvxX --all --almost-all --classify --color? --directory --full-time
        --group-directories-first --human-readable --recursive --reverse --size --sort= --time-style= --ignore=`,
      operands: "names",
    },
    md5sum: CHECKSUM,
    nl: { flags: "-binsvw=", operands: "contents" },
    nproc: { flags: "--all", operands: NONE },
    od: { flags: "-abcdovx -AjNt=", operands: "contents" },
    paste: { flags: "-s -d=", operands: "contents" },
    pwd: { flags: "-LP", operands: NONE },
    readlink: { flags: "-efmn", operands: "names" },
    realpath: { flags: "-em", operands: "names" },
    rev: { flags: "", operands: "contents" },
    rg: {
      flags: `-.0abcFhHiIlLnNoPpqsSuUvVwx -ABCdegjmMrtT= -f< --regexp= --file< --glob= --iglob= --type= --type-not=
        --type-list --files --files-with-matches --files-without-match --count --count-matches --fixed-strings
        --ignore-case --case-sensitive --smart-case --word-regexp --line-regexp --invert-match --line-number
        --no-line-number --column --heading --no-heading --with-filename --no-filename --only-matching --replace=
        --multiline --multiline-dotall --pcre2 --after-context= --before-context= --context= --max-count= --max-depth=
        --max-columns= --max-columns-preview --max-filesize= --color= --sort= --sortr= --json --stats --vimgrep --trim
        --pretty --quiet --null --text --hidden --follow --no-ignore --no-ignore-vcs --no-messages --no-config`,
      operands: inspectRipgrep,
    },
    sed: { flags: SED_FLAGS, operands: inspectSed },
    seq: { flags: "-w -s=", operands: TEXT },
    sha1sum: CHECKSUM,
    sha256sum: CHECKSUM,
    sha512sum: CHECKSUM,
    shasum: { flags: "-bt -a=", operands: "contents" },
    sleep: { flags: "", operands: TEXT },
    sort: {
      flags: `-bcCdfghiMnrRsuVz -kt= --key= --field-separator= --numeric-sort --human-numeric-sort --version-sort
        --reverse --unique --stable --ignore-case`,
      operands: "contents",
    },
    // `-f` takes a format on BSD; as a path, the format is harmless.
    stat: { flags: "-fLx -c= --format= --printf= --dereference", operands: "names" },
    tac: { flags: "", operands: "contents" },
    tail: { flags: `${HEAD_FLAGS} -fFr`, operands: "contents" },
    tr: { flags: "-cCdst --delete --squeeze-repeats --complement", operands: TEXT },
    tree: {
      flags: "-aCdDfFghiJnpqrstuv -ILP= --dirsfirst --noreport --gitignore --prune --du --charset= --filelimit=",
      operands: inspectTree,
    },
    type: { flags: "-apPt", operands: PROGRAM_NAME },
    uname: { flags: "-amnoprsv", operands: NONE },
    uniq: { flags: "-cdDiu -fsw= --count --repeated --unique --ignore-case", operands: "contents", maxOperands: 1 },
    wc: { flags: "-clLmw --bytes --chars --lines --words --max-line-length", operands: "contents" },
    which: { flags: "-as", operands: PROGRAM_NAME },
    whoami: { flags: "", operands: NONE },
    xxd: { flags: "-lscg=", operands: "contents", maxOperands: 1 },
  } satisfies Record<string, Reader>),
);

export function inspectReader(name: string, reader: Reader, args: string[], inspection: Inspection): void {
  const parsed = parseArguments(args, reader.flags);
  const { operands: kind, maxOperands = Infinity } = reader;
  for (const flag of parsed.unknown) inspection.ask(`${shown(`${name} ${flag}`)} is not known to be read-only.`);
  for (const { name: flag, value = "" } of parsed.flags) {
    // A program that reads its arguments in two passes, as git does, may take this value for a flag.
    const looksLikeFlag = /^-[-a-z]/i.test(value) && args.includes(value) && flag !== "-e" && flag !== "--regexp";
    if (looksLikeFlag) inspection.ask(`${shown(`${name} ${flag} ${value}`)} is not known to be read-only.`);
  }
  for (const file of parsed.files) inspection.read(file);
  if (typeof kind === "function") return kind(parsed, inspection);
  if (kind instanceof RegExp) {
    const misfit = parsed.operands.find((operand) => !kind.test(operand));
    if (misfit !== undefined) inspection.ask(`${shown(`${name} ${misfit}`)} is not known to be read-only.`);
    return;
  }
  // The BSD programs of macOS take everything after the first operand for a file, flags included.
  const paths = parseArguments(args, reader.flags, { inOrder: true }).operands;
  if (kind === "names") return (paths.length > 0 ? paths : ["."]).forEach((path) => inspection.look(path));
  for (const path of paths.slice(0, maxOperands)) inspection.read(path);
  for (const path of paths.slice(maxOperands)) {
    inspection.ask(`${shown(name)} writes to its second operand.`);
    inspection.write(path);
  }
}

function inspectTree({ words, operands }: Arguments, inspection: Inspection): void {
  // tree reads on in a cluster and takes the value from the next word, so `-Lo 1 out` writes a file.
  const cluster = words.find((word) => /^-\w*[ILP]\D/.test(word));
  if (cluster !== undefined) inspection.ask(`${shown(`tree ${cluster}`)} is not known to be read-only.`);
  for (const path of operands.length > 0 ? operands : ["."]) inspection.look(path);
}

function inspectJq({ operands: [filter = "", ...files] }: Arguments, inspection: Inspection): void {
  if (/(?<![.\w])(env|import|include|modulemeta)\b|\$\s*(ENV\b|#)/.test(filter.replaceAll("..", " "))) {
    inspection.askToRead("The `jq` filter can read the environment or other files.");
  }
  for (const file of files) inspection.read(file);
}

/** All the ways in which awk can run, open or write something. They count even inside a string or a comment. */
const AWK_REACHES_OUT = /system|getline|extension|ENVIRON|ARG[CV]|SYMTAB|@|\\\r?\n/;

function inspectAwk({ words }: Arguments, inspection: Inspection): void {
  const [program = "", ...files] = parseArguments(words, AWK_FLAGS, { inOrder: true }).operands;
  // Before the first `print`, these can only compare or belong to a pattern.
  const printing = /print.*/s.exec(program)?.[0] ?? "";
  if (AWK_REACHES_OUT.test(program) || /[>|]/.test(printing)) {
    inspection.ask(`The \`awk\` program ${shown(program)} is not known to be read-only.`);
  }
  for (const file of files) inspection.read(file);
}

// The delimiter may not appear inside brackets, because versions of sed disagree on whether it counts there.
const sedPattern = (delimiter: string): string =>
  String.raw`(?:\\.|\[(?!\^\])\^?(?:\[:\w+:\]|[^\][\\\n${delimiter}])+\]|[^[\\\n${delimiter}])*`;
const sedSubstitution = (delimiter: string): string =>
  String.raw`s[${delimiter}]${sedPattern(delimiter)}[${delimiter}](?:\\.|[^\\\n${delimiter}])*[${delimiter}][gpiI\d]*`;
const SED_ADDRESS = String.raw`(?:\d+(?:~\d+)?|\+\d+|\$|/${sedPattern("/")}/I?)`;
const SED_ACTION = ["[pdqnN=]", ...["/", "|", "#"].map(sedSubstitution)].join("|");
/** One command that only prints or filters. The rest of sed can read, write and run. */
const SED_COMMAND = new RegExp(
  String.raw`[\s;]*(?:${SED_ADDRESS}(?:, ?${SED_ADDRESS})? ?!?)?(?:\{|(?:${SED_ACTION}|\}) *(?=[;\n}]|$))`,
  "gy",
);

function inspectSed(args: Arguments, inspection: Inspection): void {
  // GNU sed finds flags anywhere, and BSD sed only before the first operand. Both readings must be safe.
  for (const reading of [args, parseArguments(args.words, SED_FLAGS, { inOrder: true })]) {
    const flagged = valuesOf(reading, "-e --expression");
    const scripts = flagged.length > 0 ? flagged : reading.operands.slice(0, 1);
    const files = reading.operands.slice(flagged.length > 0 ? 0 : 1);
    const other = scripts.find((script) => /[^\s;]/.test(script.replace(SED_COMMAND, "")));
    if (other !== undefined) inspection.ask(`The \`sed\` script ${shown(other)} is not known to be read-only.`);
    for (const file of files) inspection.read(file);
  }
}
