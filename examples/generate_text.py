"""Answers a question with SmolLM2-135M, through PaddleFormers. The model is a 270 MB download.

pip install paddleformers
oars examples/generate_text.py "What is an oar?"
"""

# pyright: reportMissingImports=false
import sys

import paddle
from huggingface_hub import snapshot_download
from paddleformers.transformers import AutoModelForCausalLM, AutoTokenizer

files = ["*.json", "*.txt", "model.safetensors"]
folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16")
model.eval()

chat = [{"role": "user", "content": " ".join(sys.argv[1:]) or "What is an oar?"}]
prompt = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
ids = paddle.to_tensor([tokenizer(prompt)["input_ids"]])
tokens, _ = model.generate(ids, max_new_tokens=64, decode_strategy="greedy_search")
print(tokenizer.decode(tokens[0].tolist(), skip_special_tokens=True))
