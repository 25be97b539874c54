# uv finds or downloads the interpreter in .python-version. If uv is not on PATH, it is installed in .venv-uv.
UV := $(shell command -v uv || echo .venv-uv/bin/uv)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --compile-bytecode --constraints constraints.txt

.PHONY: setup demo test lint constraints

setup: .venv/.installed

demo: setup
	$(BIN)/embinterp fit cora -o runs/cora

test: .venv/.installed-dev .venv-gensim/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --no-annotate --extra dev pyproject.toml \
		--custom-compile-command "make constraints" --output-file constraints.txt

.venv-uv/bin/uv:
	python3 -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

.venv/.created: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	touch $@

.venv/.installed: .venv/.created pyproject.toml constraints.txt
	$(INSTALL) --python .venv --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --python .venv --editable '.[dev]'
	touch $@

# gensim, an oracle of the tests, has no build for Python 3.14.
.venv-gensim/.installed: tests/gensim-requirements.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python '>=3.11,<3.14' .venv-gensim
	$(UV) pip install --quiet --compile-bytecode --python .venv-gensim --requirements $<
	touch $@
