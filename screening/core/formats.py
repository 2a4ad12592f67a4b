"""How the names of pictures end. Content decides how a file is read; its name says only what it was meant to be."""

CAMERA_RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw"}
)
PICTURE_SUFFIXES = CAMERA_RAW_SUFFIXES | {
    *(".dcm", ".dicom", ".dic", ".ima"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".jxl"),
    *(".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pnm"),
    *(".heic", ".heif", ".hif", ".avif"),
}
