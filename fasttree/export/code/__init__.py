"""A model as a program: Python, SQL, ONNX or scikit-learn's own classes."""
