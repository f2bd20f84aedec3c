#!/bin/sh
# Runs GNU ld with the version script beside this file in place of rustc's.
for argument; do
    shift
    case $argument in
    --version-script=*) argument=--version-script=${0%/*}/versions.map ;;
    esac
    set -- "$@" "$argument"
done
exec '@LINKER@' "$@"
