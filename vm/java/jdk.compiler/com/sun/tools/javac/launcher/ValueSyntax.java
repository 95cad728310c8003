package com.sun.tools.javac.launcher;

import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.comp.ValueAttr;
import com.sun.tools.javac.parser.JavacParser;
import com.sun.tools.javac.parser.ParserFactory;
import com.sun.tools.javac.parser.Scanner;
import com.sun.tools.javac.parser.ScannerFactory;
import com.sun.tools.javac.parser.Tokens.Token;
import com.sun.tools.javac.parser.Tokens.TokenKind;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCAnnotation;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCMethodDecl;
import com.sun.tools.javac.tree.JCTree.JCVariableDecl;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.tree.TreeMaker;
import com.sun.tools.javac.tree.TreeScanner;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.Log;
import com.sun.tools.javac.util.Names;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import jdk.internal.misc.ValueSupport;

/**
 * Teaches javac the {@code value} modifier. The parser reads blanks in its place, so every position stays right. The
 * class then gets {@code @ValueClass}, and the {@code final} that JEP 401 implies for it and for its fields, and
 * its constructors run in that JEP's order.
 */
final class ValueSyntax extends ParserFactory implements TaskListener {
    private final Context context;
    /** Where {@code class} or {@code record} follows a {@code value}, in the file that is being parsed. */
    private final Set<Integer> keywords = new HashSet<>();
    private final List<JCClassDecl> valueClasses = new ArrayList<>();
    /** The classes with the modifier, records aside, and those of their constructors that call another. */
    private final Set<JCClassDecl> constructedEarly;
    private final Set<JCMethodDecl> explicitCallers = new HashSet<>();

    ValueSyntax(Context context) {
        Set<JCClassDecl> classes = new HashSet<>();
        // The superclass's constructor asks for the context's Attr.
        ValueAttr.register(context, classes);
        super(context);
        this.context = context;
        this.constructedEarly = classes;
    }

    @Override
    public JavacParser newParser(CharSequence input, boolean docs, boolean ends, boolean lines, boolean isModule) {
        String text = input.toString();
        keywords.clear();
        return super.newParser(text.contains("value") ? blankModifiers(text) : text, docs, ends, lines, isModule);
    }

    private String blankModifiers(String text) {
        char[] blanked = text.toCharArray();
        List<Token> tokens = tokens(text);
        for (int at = 0; at < tokens.size(); at++) {
            TokenKind before = at == 0 ? TokenKind.SEMI : tokens.get(at - 1).kind;
            if (!isWord(tokens, at, "value") || before == TokenKind.DOT || before == TokenKind.MONKEYS_AT) {
                continue;
            }
            int keyword = skipModifiers(tokens, at + 1);
            if (is(tokens, keyword, TokenKind.CLASS)
                    || isWord(tokens, keyword, "record") && is(tokens, keyword + 1, TokenKind.IDENTIFIER)) {
                Arrays.fill(blanked, tokens.get(at).pos, tokens.get(at).endPos, ' ');
                keywords.add(tokens.get(keyword).pos);
            }
        }
        return new String(blanked);
    }

    /** Ends with the token for the end of the file. Errors are left for the parser to report. */
    private List<Token> tokens(String text) {
        Log log = Log.instance(context);
        Log.DiagnosticHandler silence = log.new DiscardDiagnosticHandler();
        Scanner scanner = ScannerFactory.instance(context).newScanner(text, false);
        List<Token> tokens = new ArrayList<>();
        do {
            scanner.nextToken();
            tokens.add(scanner.token());
        } while (scanner.token().kind != TokenKind.EOF);
        log.popDiagnosticHandler(silence);
        return tokens;
    }

    private static boolean is(List<Token> tokens, int at, TokenKind kind) {
        return at < tokens.size() && tokens.get(at).kind == kind;
    }

    private static boolean isWord(List<Token> tokens, int at, String word) {
        return is(tokens, at, TokenKind.IDENTIFIER) && tokens.get(at).name().contentEquals(word);
    }

    private static int skipModifiers(List<Token> tokens, int at) {
        while (at < tokens.size()) {
            if (is(tokens, at, TokenKind.MONKEYS_AT)) {
                at = skipAnnotation(tokens, at);
            } else if (isWord(tokens, at, "non") && isWord(tokens, at + 2, "sealed")) {
                at += 3;
            } else if (isWord(tokens, at, "sealed") || isModifier(tokens.get(at).kind)) {
                at++;
            } else {
                break;
            }
        }
        return at;
    }

    private static boolean isModifier(TokenKind kind) {
        return kind == TokenKind.PUBLIC || kind == TokenKind.PROTECTED || kind == TokenKind.PRIVATE
                || kind == TokenKind.STATIC || kind == TokenKind.FINAL || kind == TokenKind.ABSTRACT
                || kind == TokenKind.STRICTFP;
    }

    private static int skipAnnotation(List<Token> tokens, int at) {
        do {
            at += 2;
        } while (is(tokens, at, TokenKind.DOT));
        for (int depth = 0; at < tokens.size() && (depth > 0 || is(tokens, at, TokenKind.LPAREN)); at++) {
            depth += is(tokens, at, TokenKind.LPAREN) ? 1 : is(tokens, at, TokenKind.RPAREN) ? -1 : 0;
        }
        return at;
    }

    @Override
    public void started(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.GENERATE) {
            for (JCClassDecl valueClass : constructedEarly) {
                if (valueClass.sym == event.getTypeElement()) {
                    new EarlyConstruction(valueClass, context).reorder(explicitCallers);
                }
            }
        }
    }

    @Override
    public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.PARSE) {
            new Marker().scan((JCTree) event.getCompilationUnit());
        } else if (event.getKind() == TaskEvent.Kind.COMPILATION) {
            for (JCClassDecl valueClass : valueClasses) {
                if (valueClass.sym != null) {
                    ValueSupport.expectValueClass(valueClass.sym.flatname.toString().replace('.', '/'));
                }
            }
        }
    }

    private final class Marker extends TreeScanner {
        private final Names names = Names.instance(context);

        @Override
        public void visitClassDef(JCClassDecl tree) {
            boolean isAnnotated = false;
            for (JCAnnotation annotation : tree.mods.annotations) {
                isAnnotated |= TreeInfo.name(annotation.annotationType) == names.fromString("ValueClass");
            }
            boolean hasModifier = keywords.contains(tree.pos);
            if (hasModifier) {
                addImpliedModifiers(tree, isAnnotated);
            }
            if (hasModifier || isAnnotated) {
                valueClasses.add(tree);
            }
            super.visitClassDef(tree);
        }

        private void addImpliedModifiers(JCClassDecl tree, boolean isAnnotated) {
            if (!isAnnotated) {
                TreeMaker make = TreeMaker.instance(context).at(tree.pos);
                JCTree type = make.Select(make.Ident(names.fromString("flatjvm")), names.fromString("ValueClass"));
                tree.mods.annotations =
                        tree.mods.annotations.append(make.Annotation(type, com.sun.tools.javac.util.List.nil()));
            }
            if ((tree.mods.flags & Flags.ABSTRACT) == 0) {
                tree.mods.flags |= Flags.FINAL;
            }
            if ((tree.mods.flags & Flags.RECORD) != 0) {
                return;
            }
            constructedEarly.add(tree);
            for (JCTree member : tree.defs) {
                if (member instanceof JCVariableDecl field && (field.mods.flags & Flags.STATIC) == 0) {
                    field.mods.flags |= Flags.FINAL;
                } else if (member instanceof JCMethodDecl method && TreeInfo.hasAnyConstructorCall(method)) {
                    explicitCallers.add(method);
                }
            }
        }
    }
}
