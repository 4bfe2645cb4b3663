"""The covariance cascade of Gualdi, Prati and Cucchiara."""
