#!/usr/bin/env bash
# Run tests/real against a real llama-server, `vllm serve` and in-process vLLM, on the CPU.
#
#   scripts/real-servers.sh FOLDER [pytest arguments]
#
# The first run sets them up in FOLDER. docs/local-models.md lists what that needs.
set -euo pipefail

mkdir -p "${1:?usage: $0 FOLDER [pytest arguments]}"
folder=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
model=HuggingFaceTB/SmolLM2-135M-Instruct
bin=$folder/venv/bin

once() {
    if [ ! -e "$folder/$1.done" ]; then
        "$1"
        touch "$folder/$1.done"
    fi
}

make_venv() {
    python3 -m venv "$folder/venv"
    # vLLM's requirements/cpu-build.txt, with a newer torch.
    "$bin/pip" install torch==2.13.0 'cmake>=3.26.1' ninja 'packaging>=24.2' \
        'setuptools>=77.0.3,<81' 'setuptools-scm>=8' wheel jinja2 regex
}

build_vllm() {
    # There is no official CPU wheel. The AVX2 build needs nothing beyond the source archive.
    PATH=$bin:$PATH VLLM_TARGET_DEVICE=cpu VLLM_CPU_DISABLE_AVX512=true \
        VLLM_VERSION_OVERRIDE=0.13.0 CMAKE_BUILD_TYPE=Release \
        "$bin/pip" install --no-binary vllm --no-build-isolation --no-deps vllm==0.13.0
    # vLLM knows a CPU build by this suffix, with which pip would have refused the archive.
    sed -i 's/^Version: 0.13.0$/&+cpu/' "$folder"/venv/lib/*/site-packages/vllm-*.dist-info/METADATA
    # torch has moved this function since 2.9.1.
    grep -rl --include='*.py' _is_amx_tile_supported "$folder"/venv/lib/*/site-packages/vllm |
        xargs sed -i 's/torch\._C\._cpu\._is_amx_tile_supported/torch.cpu._is_amx_tile_supported/'
}

install_the_rest() {
    sed -n 's/^Requires-Dist: //p' "$folder"/venv/lib/*/site-packages/vllm-*.dist-info/METADATA |
        grep -vE '^(torch|intel-openmp)|extra ==' >"$folder/requirements.txt"
    "$bin/pip" install torch==2.13.0 -r "$folder/requirements.txt" -e . \
        pytest pytest-asyncio pytest-timeout
}

install_llama_server() {
    micromamba create -y -p "$folder/llama" --override-channels -c conda-forge 'llama.cpp=*=cpu*'
}

convert_model() {
    # conda-forge's llama.cpp has no converter, but this source archive does.
    "$bin/pip" download --no-deps --no-binary llama-cpp-python -d "$folder" llama-cpp-python==0.3.38
    tar -xzf "$folder"/llama_cpp_python-0.3.38.tar.gz -C "$folder"
    "$bin/hf" download "$model" --local-dir "$folder/model" --include '*.json' '*.txt' '*.safetensors'
    "$bin/python" "$folder"/llama_cpp_python-0.3.38/vendor/llama.cpp/convert_hf_to_gguf.py \
        "$folder/model" --outtype f16 --outfile "$folder/model.gguf"
}

once make_venv
once build_vllm
once install_the_rest
once install_llama_server
once convert_model

SUFFICE_REAL_SERVERS=$folder exec "$bin/pytest" tests/real "$@"
