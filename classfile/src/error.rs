//! Why a class was refused.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    ClassFormat,
    UnsupportedClassVersion,
    NoClassDefFound,
    Verify,
}

impl ErrorKind {
    /// The internal name of the error that Java code sees.
    pub const fn java_class(self) -> &'static str {
        match self {
            Self::ClassFormat => "java/lang/ClassFormatError",
            Self::UnsupportedClassVersion => "java/lang/UnsupportedClassVersionError",
            Self::NoClassDefFound => "java/lang/NoClassDefFoundError",
            Self::Verify => "java/lang/VerifyError",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    #[cold]
    pub(crate) fn format(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::ClassFormat, message: message.into() }
    }
}
