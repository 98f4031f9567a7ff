# shellcheck shell=bash
# Sourced by the scripts of tests and .ci. Keeps all that is built or installed out of the checkout.

cache=${MACHINEGUARD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/machineguard}
[[ $cache == /* ]] || cache=$PWD/$cache
venv=$cache/venv

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export MACHINEGUARD_BIN_DIR=${MACHINEGUARD_BIN_DIR:-$CARGO_TARGET_DIR/debug}
export MACHINEGUARD_OPENSTACK_PYTHON=${MACHINEGUARD_OPENSTACK_PYTHON:-$cache/openstack/bin/python}
export PATH=$PATH:$cache/bin:$venv/bin
export PYTHONPYCACHEPREFIX=$cache/pycache
export RUFF_CACHE_DIR=$cache/ruff
export MYPY_CACHE_DIR=$cache/mypy
