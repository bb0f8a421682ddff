#!/bin/sh
# Set up llama.cpp, Ollama and a 135M-parameter model under DIR (about 1.2 GB). Finished steps are not repeated.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"

install() {
    [ -e "$1/.complete" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is missing. It installs the servers from conda-forge: put it on PATH and run this again." >&2
        exit 3
    fi
    echo "Installing ${2%%=*} from conda-forge"
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$PWD/$1" --override-channels --channel conda-forge "$2"
    touch "$1/.complete"
}

install server 'llama.cpp=9222=cpu*'
install ollama 'ollama=0.24.0=cpu*'

if [ ! -e model.gguf ]; then
    echo "Downloading and converting SmolLM2-135M-Instruct"
    rm -rf conversion
    python3 -m venv conversion
    conversion/bin/pip install --quiet --disable-pip-version-check huggingface_hub gguf
    HF_HUB_DISABLE_TELEMETRY=1 conversion/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct \
        model.safetensors config.json tokenizer.json tokenizer_config.json --local-dir conversion/weights
    conversion/bin/python "$here/to_gguf.py" conversion/weights conversion/f16.gguf
    if ! server/bin/llama-quantize conversion/f16.gguf conversion/q8.gguf Q8_0 1 >conversion/log 2>&1; then
        cat conversion/log >&2
        exit 3
    fi
    mv conversion/q8.gguf model.gguf
    rm -rf conversion
fi
