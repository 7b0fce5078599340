# Shared by ci/arm, ci/clang and ci/windows, which source it with their name as its argument.
# Each keeps its work in build/platforms/NAME, so a second run compiles and downloads only what changed.
# FASTTREE_PYTHON names a Python that already has this checkout compiled, in place of .venv's.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$root/build/platforms/$1
mkdir -p "$work/source"
[ -n "${FASTTREE_PYTHON:-}" ] || ci/setup test,dev
python=${FASTTREE_PYTHON:-$root/.venv/bin/python}
export FASTTREE_SHARED=${FASTTREE_SHARED:-$root/../shared} FASTTREE_EXAMPLES=${FASTTREE_EXAMPLES:-5}
quick_tests=(tests/learn/tree/test_{cart_oracle,id3,c45,pruning}.py tests/learn/test_{forests,sparse}.py
    tests/learn/boosting/test_boosting_controls.py tests/data/test_input.py tests/kernels tests/test_portability.py)

require() {  # Debian's packages
    dpkg --status "$@" >/dev/null 2>&1 || { echo "This needs: apt-get install $*" >&2; exit 1; }
}

fetch_python() {  # conda's name for the platform, then pip's options for its wheels
    [ -d "$work/python" ] || micromamba create --yes --quiet --prefix "$work/python" --platform "$1" \
        --override-channels --channel conda-forge python=3.11
    shift
    [ -d "$work/packages" ] || "$python" -m pip install --quiet --no-compile --no-warn-conflicts \
        --target "$work/packages" --python-version 3.11 --only-binary :all: "$@" hypothesis pandas polars pytest \
        $("$python" ci/floors.py --required | cut -d= -f1)
}

compile() {  # with the compiler and flags in the environment; arguments go to build_ext
    { git ls-files --cached --others --exclude-standard -z; find build/c -name '*.c' -print0; } |
        xargs -0 cp --parents --update --preserve=timestamps --target-directory "$work/source"
    cd "$work/source"
    "$python" setup.py --quiet build_ext --inplace --parallel "${JOBS:-$(nproc)}" "$@" >build.log 2>&1 ||
        { cat build.log; exit 1; }
}

same_models() {  # as this machine's, by the Python that the arguments start
    PYTHONPATH=$root "$python" "$root/tests/recorded/fits.py" --local >here.json
    "$@" tests/recorded/fits.py --local >there.json
    diff --strip-trailing-cr here.json there.json
    echo "$(grep -c ' rows of ' there.json) models and their predictions are the same, bit for bit."
}
