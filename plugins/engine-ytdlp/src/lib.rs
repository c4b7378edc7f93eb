//! The meshdog engine that keeps yt-dlp warm.
