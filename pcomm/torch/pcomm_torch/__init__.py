"""The backend "pcomm" of torch.distributed. PyTorch finds it by an entry point, so there is nothing to import."""

__all__: list[str] = []
