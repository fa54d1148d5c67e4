"""Walks a shell script and records what it would do. Every branch is read; nothing is run."""

import re
from collections.abc import Mapping
from contextlib import nullcontext

from fleetdiff.parsers import values
from fleetdiff.parsers.encodings import as_text
from fleetdiff.parsers.leaves import MAX_EMBEDDING, digest
from fleetdiff.parsers.lines import exact_lines
from fleetdiff.parsers.shell import syntax
from fleetdiff.parsers.shell.commands import Call, Content, perform
from fleetdiff.parsers.shell.expansion import Expander, Variable
from fleetdiff.parsers.shell.faults import Watch
from fleetdiff.parsers.shell.recorder import Recorder
from fleetdiff.parsers.shell.syntax import Block, Command, Item, Pipeline, Redirect, ShellError
from fleetdiff.parsers.words import basename, join_words

_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(\+?)=(.*)", re.DOTALL)
_DECLARATIONS = frozenset({"export", "readonly", "declare", "local", "typeset"})
_SHELLS = frozenset({"sh", "bash", "dash"})
_TRANSPARENT = frozenset({"sudo", "command", "time", "builtin"})  # User data is root's already.
_WRAPPERS = frozenset({"retry", "timeout", "nohup", "exec", "env", "cloud-init-per"})
_MODEST = re.compile(r"-[eEHnuvx]{1,4}(?<!-u)")  # options of a shell or of sudo that take no value
_PLAIN_SHELL = re.compile(r"#![^\n]*?[/ ](?:da)?sh(?!\S)")
_MOST_UNROLLED = 32
_COST_OF_A_COMMAND = 300


def read_script(text: str, record: Recorder, *, is_child: bool = False) -> None:
    """A child, which another script wrote, sees the variables that were exported."""
    record.options = {}
    watch = Watch(record.names, record.options, is_child=is_child)
    if record.steps[-1:] in (["boothook:"], ["bootcmd:"]):
        watch.sets("INSTANCE_ID")
    script = _Script(record, record.environment if is_child else {}, watch)
    if text.startswith("#!"):
        script.shebang(text.partition("\n")[0])
    script.read(text)
    if record.runs_as_written and not is_child:  # A file that is written may never be run.
        record.flaws += watch.faults()
        if not text.startswith("#!") or _PLAIN_SHELL.match(text):
            record.bash_only.update(watch.bash_only)
    script.read_uncalled_functions()


class _Script:
    def __init__(self, record: Recorder, inherited: Mapping[str, Variable], watch: Watch) -> None:
        self._record = record
        self._watch = watch
        self._shell = Expander(record.budget, watch)
        self._shell.variables.update(inherited)
        record.budget.spend(8 * len(inherited))
        self._functions: dict[str, Block] = {}
        self._called: set[str] = set()
        self._calling: list[str] = []
        self._branches: list[set[str]] = []  # for each open branch, the variables assigned in it
        self._directory = ""

    def shebang(self, line: str) -> None:
        words = [word for word in line[2:].split() if basename(word) not in ("env", "-S")]
        if words:
            self._record.add("interpreter", basename(words[0]), line)
        if words[1:]:
            perform(Call(["set", *words[1:]], line, set(), self._record))

    def read(self, text: str) -> None:
        budget = self._record.budget
        budget.embedding += 1
        try:
            if budget.embedding > MAX_EMBEDDING:
                raise ShellError("nested too deeply")
            items = syntax.parse_script(text, budget)
        except ShellError as error:
            items, rest = syntax.readable_start(text, budget) if budget.embedding <= MAX_EMBEDDING else ([], text)
            leaves = self._record.leaves()
            leaves.add("syntax", f"not valid shell: {error}")
            exact_lines(rest, leaves)
            self._record.add_all("script.", leaves.facts(), text)
        self._walk(items)
        budget.embedding -= 1

    def read_uncalled_functions(self) -> None:
        """A trap, or a script that sources this one, may still call them."""
        for name in sorted(self._functions):
            if name not in self._called:
                self._record.step(f"{name}()")
                self._call(name, None)

    def _walk(self, items: list[Item], *, captured: bool = False) -> list[Content]:
        """Returns what is known to be printed, if `captured`."""
        printed = []
        joint = ""
        is_first = True  # before any `then`
        for place, item in enumerate(items):
            if isinstance(item, str):
                joint = item
                is_first = is_first and item != "then"
                if item.endswith(")"):
                    self._record.add("command.case", item, item)
                self._record.step("when" if item.endswith(")") else item)
                if self._branches and (item in ("else", "elif") or item.endswith(")")):
                    self._forget(self._branches[-1])
                continue
            if joint in ("&&", "||"):
                self._branches.append(set())
            following = items[place + 1] if place + 1 < len(items) else ""
            joints = items[max(place - 2, 0) : place] if joint == "!" else [joint]
            is_sure = is_first and "&&" not in joints and "||" not in joints and following != "&"
            with self._watch.within(is_sure=is_sure, is_tested=joint == "!" or following in ("&&", "||")):
                output = self._pipeline(item, joint)
            if joint in ("&&", "||"):
                self._close_branch()
                if self._record.steps[-1:] == [joint]:  # Or the next line would read as its right side.
                    self._record.step(":")
            if output is not None and captured:
                printed.append(output)
            elif output is not None:
                text = as_text(output)
                message = f"sha256:{digest(output)}" if text is None else text.strip()
                self._record.add("message", message, item[0].source, self._shell.used)
            joint = ""
        return printed

    def _forget(self, names: set[str]) -> None:
        """After a branch, a variable that it assigned may hold either value."""
        for name in names:
            self._record.budget.spend(0)
            self._shell.variables[name] = _unknown(name)

    def _close_branch(self) -> None:
        assigned = self._branches.pop()
        self._forget(assigned)
        if self._branches:
            self._branches[-1] |= assigned

    def _pipeline(self, pipeline: Pipeline, joint: str) -> Content | None:
        self._shell.begin()
        stream: Content | None = None
        for place, command in enumerate(pipeline):
            self._record.budget.spend(_COST_OF_A_COMMAND + len(command.source) // 8 + len(self._record.options))
            if place and stream is None:
                self._record.step("|")
            following = pipeline[place + 1] if place + 1 < len(pipeline) else None
            is_heard = following is None or self._record.options.get("pipefail", False)
            with self._watch.within(is_tested=not is_heard), self._watch.subshell() if pipeline[1:] else nullcontext():
                if isinstance(command, Block):
                    stream = self._block(command, stream, piped=following is not None)
                elif joint == "||" and command.words in (["true"], [":"]) and not command.redirects:
                    tolerated, used = self._record.last_action
                    self._record.add("command.true", f"{tolerated} || true", command.source, used)
                else:
                    stream = self._command(command, stream, following)
        return stream

    def _command(self, command: Command, stdin: Content | None, following: Command | Block | None) -> Content | None:
        words = command.words
        self._watch.written(command)
        declared = bool(words) and words[0] in _DECLARATIONS
        if words and not command.redirects and (declared or all(map(_ASSIGNMENT.match, words))):
            self._declare(words, command.source)
            self._watch.expanded(words, [])
            return None
        prefix = next((place for place, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        fields = [field for word in words[prefix:] for field in self._shell.fields(word)] or [":"]
        call = Call(fields, command.source, self._shell.used, self._record, stdin, directory=self._directory)
        self._redirect(call, command.redirects)
        if prefix:
            settings = join_words(sorted(map(self._shell.text, words[:prefix])))
            call.act("command.env", f"{settings} {basename(call.words[0])}", "")
        if isinstance(following, Command) and "tee" in following.words[:2] and len(following.words) > 1:
            call.then_writes = self._shell.text(following.words[-1])
        self._watch.expanded(words, fields)
        known = self._shell.known
        self._record.note("{")
        self._run(call)
        self._record.note("}")
        if not known and call.stdout is None and call.words[0] not in self._functions:
            self._record.step("(with values found at boot)")  # which quoting would have left as they are written
        return call.stdout

    def _run(self, call: Call) -> None:
        self._unwrap(call)
        program, arguments = call.program, call.words[1:]
        plain = not call.output and not call.redirects
        if call.words[0] in self._functions and call.words[0] not in self._calling:
            if not plain or call.stdin is not None:
                perform(call)
            self._call(call.words[0], Variable(tuple(arguments), frozenset(call.used), self._shell.known))
        elif plain and (script := _inline_script(call)) is not None:
            with nullcontext() if program == "eval" else self._watch.subshell(inherits=False):
                if program != "eval" and arguments[1:] and arguments[0] != "-c":
                    perform(Call(["set", arguments[0][:-1]], call.source, set(), self._record))
                self._record.note("{", "child")
                self.read(script)
                self._record.note("}")
            if program == "eval" and "$" in script:  # It may assign to a name that is found at boot.
                self._watch.runs(program, arguments)
        else:
            self._watch.runs(program, arguments)
            if program == "cd" and arguments:
                self._directory = call.path(arguments[0])
            self._shell.sourced |= program in ("source", ".")
            if program == "shift" and (given := self._shell.variables.get("@")) and arguments in ([], ["1"], ["2"]):
                self._set_arguments(Variable(given.fields[int(arguments[0]) if arguments else 1 :], given.origins))
            perform(call)

    def _unwrap(self, call: Call) -> None:
        """Look through `sudo`, `timeout 30` and their like to the command that does the work."""
        for _ in range(MAX_EMBEDDING):
            words = call.words
            if len(words) > 2 and (call.program in _SHELLS or call.program == "sudo") and _MODEST.fullmatch(words[1]):
                call.act(f"command.{call.program}", join_words([call.program, words[1], basename(words[2])]), "")
                words = call.words = [words[0], *words[2:]]
            if len(words) < 2 or words[1].startswith("-") or words[0] in self._functions:
                return
            runs_script = call.program in _SHELLS and call.stdin is None
            if call.program in _TRANSPARENT or runs_script:
                call.words = words[1:]
            elif call.program in _WRAPPERS:
                own = 3 if call.program == "cloud-init-per" else 1
                while own < len(words) and re.fullmatch(r"\d+[smh]?|\w+=.*", words[own]):
                    own += 1
                if own >= len(words):
                    return
                call.act(f"command.{call.program}", join_words([*words[:own], basename(words[own])]), "")
                if call.program == "cloud-init-per":
                    self._take_semaphore(words[1], words[2])
                call.words = words[own:]
            else:
                return

    def _take_semaphore(self, frequency: str, name: str) -> None:
        semaphore = frequency, name.replace("-", "_")
        if frequency not in ("once", "instance", "always"):
            self._record.note("skipped", "under a `cloud-init-per` whose frequency is not once, instance or always")
        elif frequency != "always" and semaphore in self._record.semaphores:
            self._record.note("skipped", "under a `cloud-init-per` whose name an earlier command has used")
        self._record.semaphores.add(semaphore)

    def _redirect(self, call: Call, redirects: list[Redirect]) -> None:
        for spelled, word in redirects:
            operator = spelled.lstrip("01")
            if operator in ("<<", "<<-"):
                call.stdin = self._shell.here_document(word)
                continue
            target = self._shell.text(word.text)
            if operator == "<<<":
                call.stdin = target + "\n"
            elif target in ("/dev/null", "/dev/stderr", "/dev/stdout") or (operator.endswith("&") and len(target) == 1):
                continue  # Where chatter goes changes nothing on the node.
            elif operator in (">", ">>", ">|", "&>", "&>>") and not call.output and not target.startswith(">("):
                call.output, call.append = target, ">>" in operator
            else:
                call.redirects.append(f"{operator} {target}")

    def _declare(self, words: list[str], source: str) -> None:
        exported = words[0] == "export" or "-x" in words
        for word in words[1:] if words[0] in _DECLARATIONS else words:
            assignment = _ASSIGNMENT.match(word)
            name = assignment[1] if assignment else word
            if assignment:
                self._assign(name, assignment[3], source, append=bool(assignment[2]), local=words[0] == "local")
            elif not re.fullmatch(r"-?\w+", word):
                self._record.add("command.export", self._shell.text(word), source, self._shell.used)
            if exported and not name.startswith("-"):
                self._record.environment[name] = self._shell.variables.get(name) or _unknown(name)
                self._record.step(f"export.{name}")
                self._record.add(f"export.{name if name.isidentifier() else 'names'}", "true", source)

    def _assign(self, name: str, word: str, source: str, *, append: bool, local: bool) -> None:
        shell = self._shell
        shell.begin()
        earlier = tuple(shell.fields(f'"${{{name}[@]}}"')) if append and name in shell.variables else ()
        if word.startswith("(") and word.endswith(")"):
            items = [token.text for token in syntax.tokenize(word[1:-1], self._record.budget) if token.text != "\n"]
            fields = earlier + tuple(part for item in items for part in shell.fields(item))
            value = join_words(fields)
        else:
            value = " ".join(earlier) + shell.text(word)
            fields = (value,)
        shell.variables[name] = Variable(fields, frozenset({name, *shell.used}), shell.known)
        if name in self._record.environment:
            self._record.environment[name] = shell.variables[name]
        if local and shell.known and self._calling:
            return  # It shows wherever it is used.
        leaves = self._record.leaves()
        values.add_value(name, value, leaves)
        extends = name in shell.used and shell.known and not self._branches
        self._record.add_variable(name, leaves.facts(), source, shell.used, extends=extends)
        if self._branches:
            self._branches[-1].add(name)
            self._record.step(f"var.{name}")

    def _set_arguments(self, given: Variable | None) -> None:
        variables = self._shell.variables
        for name in "@123456789":
            variables.pop(name, None)
        if given is not None:
            variables["@"] = given
            for place, field in enumerate(given.fields[:9], 1):
                variables[str(place)] = Variable((field,), given.origins, given.known)

    def _call(self, name: str, arguments: Variable | None) -> None:
        outer = self._shell.variables.get("@")
        self._called.add(name)
        self._calling.append(name)
        self._set_arguments(arguments)
        unread = self._shell.unresolved
        with self._watch.function():
            self._walk(self._functions[name].body)
        if arguments and arguments.fields and self._shell.unresolved > unread:  # They may reach it by ways unseen.
            self._record.add(f"command.{name}", join_words([name, *arguments.fields]), name, arguments.origins)
        self._set_arguments(outer)
        self._calling.pop()

    def _block(self, block: Block, stdin: Content | None, *, piped: bool) -> Content | None:
        if block.kind == "function":
            self._functions[block.head[0]] = block
            return None
        call = Call([block.kind], block.source, set(), self._record, stdin, directory=self._directory)
        self._redirect(call, block.redirects)
        captured = block.kind in ("{", "(") and (piped or call.output is not None)
        if block.kind == "{":
            self._record.note("{", "child" if piped else "")
            printed = self._walk(block.body, captured=captured)
            self._record.note("}")
        else:
            self._record.step(block.kind)
            self._branches.append(set())
            is_if = block.kind == "if"
            with self._watch.subshell() if block.kind == "(" else self._watch.within(is_sure=is_if, is_tested=is_if):
                printed = self._loop(block) if block.head else self._walk(block.body, captured=captured)
            self._close_branch()
            self._record.step("end")
        texts = [as_text(piece) or f"sha256:{digest(piece)}" for piece in printed if piece]
        if call.redirects or call.stdin is not None or (call.output and not texts):
            perform(call)
        if call.output and texts:
            call.write(call.output, "".join(texts), append=call.append)
            return None
        return "".join(texts) if texts else None

    def _loop(self, block: Block) -> list[Content]:
        """A `for` over known words is read once for each; any other loop, and a `case`, once."""
        self._shell.begin()
        head = [field for word in block.head for field in self._shell.fields(word)]
        origins, choices = frozenset(self._shell.used), head[2:]
        self._record.add(f"command.{block.kind}", join_words([block.kind, *head]), block.source, origins)
        if block.kind != "case":
            self._watch.sets_any_in(block.head[0])
        counting = all(re.fullmatch(r"\d+|\{.*\}", choice) for choice in choices)
        if block.kind != "for" or not self._shell.known or counting or len(choices) > _MOST_UNROLLED:
            if block.kind != "case" and head:
                self._shell.variables.pop(head[0], None)
            return self._walk(block.body)
        for choice in choices:
            self._shell.variables[head[0]] = Variable((choice,), origins)
            self._walk(block.body)
        return []


def _unknown(name: str) -> Variable:
    return Variable((f"${{{name}}}",), frozenset({name}), known=False)


def _inline_script(call: Call) -> str | None:
    """The text that `bash -c`, `eval` or a pipe into a shell would run."""
    if call.program == "eval":
        return " ".join(call.words[1:]) if not call.words[-1].startswith("$") else None
    if call.program not in _SHELLS:
        return None
    match call.words[1:]:
        case [options, script] if re.fullmatch(r"-[a-z]*c", options) and not script.startswith("$"):
            return script
        case [] | ["-"] | ["-s"] if call.stdin is not None:
            return as_text(call.stdin)
    return None
