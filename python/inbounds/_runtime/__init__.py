"""What runs in the user's interpreter: pure Python 3.7 that imports only itself, the standard library and torch.

`inbounds run` carries a copy of this folder under another name, so its imports are relative. Every guarded Python
process imports this file, with or without torch, so it stays empty.
"""
