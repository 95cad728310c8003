# Each target finds a JDK 25, or says that it is installing one into the user's cache.
# FILTER picks tests or benchmarks by name: make bench FILTER=Fft

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.ONESHELL:
.SILENT:
.PHONY: demo test differential soak bench dist

BUILT := $(or $(CARGO_TARGET_DIR),target)

# $(call use_jdk,PROFILE), once that profile's binary is built.
use_jdk = JAVA_HOME=$$(scripts/jdk "$(BUILT)/$(1)/flatjvm"); export JAVA_HOME

demo:
	cargo build --release --package flatjvm --package flatjvm-narrator
	$(call use_jdk,release)
	"$$JAVA_HOME/bin/javac" -sourcepath vm/java -d "$(BUILT)/demo" examples/*.java
	echo
	"$(BUILT)/release/flatjvm" -Xbatch --events /dev/stdout -cp "$(BUILT)/demo" Demo |
		"$(BUILT)/release/flatjvm-narrator" examples/Route.java

test:
	cargo test --profile checked --workspace --no-run
	$(call use_jdk,checked)
	cargo test --profile checked --workspace --no-fail-fast -- $(if $(FILTER),'$(FILTER)')

differential:
	cargo build --profile checked --package flatjvm --package flatjvm-differential
	$(call use_jdk,checked)
	"$(BUILT)/checked/flatjvm-differential" --save "$(BUILT)/differential" "$(BUILT)/checked/flatjvm" $(or $(SEEDS),0..1000)

soak:
	cargo build --release --package flatjvm
	$(call use_jdk,release)
	"$$JAVA_HOME/bin/javac" -sourcepath vm/java -d "$(BUILT)/soak" tests/soak/Soak.java
	"$(BUILT)/release/flatjvm" -cp "$(BUILT)/soak" Soak seconds $(or $(DURATION),600)

bench:
	cargo bench --bench workloads --bench features --no-run
	$(call use_jdk,release)
	cargo bench --bench workloads --bench features -- $(if $(FILTER),'$(FILTER)')

dist:
	cargo build --release --locked --package flatjvm
	scripts/dist "$(BUILT)/release/flatjvm" "$(BUILT)/dist"
