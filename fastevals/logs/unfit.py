from fastevals.logs.conversion import ConversionError as Unfit

__all__ = ["Unfit"]
