"""Quantize RoBERTa to 8-bit integers, and run it with ONNX Runtime on a CPU."""
