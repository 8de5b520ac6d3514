# Each target first installs what it needs (see scripts/setup).
.PHONY: build run test lint dist

build:
	@scripts/setup run
	scripts/env cargo build --release --locked

# Optimizes examples/offload.c and shows what was found and changed.
run: build
	@scripts/demo

# Both halves run even if one fails.
test:
	@scripts/setup test
	scripts/env cargo test --workspace --locked --no-fail-fast; status=$$?; \
	scripts/env tests/gpu-on-cpu/selftest && exit $$status

lint:
	@scripts/setup lint
	scripts/lint

# The release archive, in target/dist.
dist:
	@scripts/setup run
	scripts/dist
