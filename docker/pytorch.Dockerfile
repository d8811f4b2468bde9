# AMD's PyTorch image as it is published: what is tested is what users run. Nothing is installed, so the build needs
# no network. It only proves that the base has what the workloads import, and records the versions.
ARG BASE_IMAGE=rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
FROM ${BASE_IMAGE}

RUN python3 -c 'import pathlib, platform, numpy, PIL, torch; \
installed = pathlib.Path("/opt/rocm/.info/version"); \
rocm = getattr(torch.version, "rocm", None) or (installed.read_text().strip() if installed.exists() else ""); \
print("python_version=" + platform.python_version()); \
print("torch_version=" + torch.__version__); \
print("source_commit=" + torch.version.git_version); \
print("hip_version=" + (torch.version.hip or "")); \
print("rocm_version=" + rocm)' > /etc/rocm-accept-provenance

CMD ["bash"]
