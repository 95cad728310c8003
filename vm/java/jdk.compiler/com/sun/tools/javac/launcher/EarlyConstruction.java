package com.sun.tools.javac.launcher;

import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.code.Kinds.Kind;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.VarSymbol;
import com.sun.tools.javac.code.Types;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCAssign;
import com.sun.tools.javac.tree.JCTree.JCBlock;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCExpressionStatement;
import com.sun.tools.javac.tree.JCTree.JCFieldAccess;
import com.sun.tools.javac.tree.JCTree.JCIdent;
import com.sun.tools.javac.tree.JCTree.JCMethodDecl;
import com.sun.tools.javac.tree.JCTree.JCReturn;
import com.sun.tools.javac.tree.JCTree.JCStatement;
import com.sun.tools.javac.tree.JCTree.JCVariableDecl;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.tree.TreeMaker;
import com.sun.tools.javac.tree.TreeScanner;
import com.sun.tools.javac.tree.TreeTranslator;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.List;
import com.sun.tools.javac.util.ListBuffer;
import com.sun.tools.javac.util.Names;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * Puts a value class's constructors in JEP 401's order: the field initializers, then the code before its
 * {@code super(...)}, which is all of it if that is implicit. It works on the lowered tree, where names are resolved.
 *
 * <p>No field of an unconstructed object can be read, so each one that early code reads is also kept in a local. Code
 * that needs {@code this}, which JEP 401 would refuse, stays after the call.
 */
final class EarlyConstruction {
    private final JCClassDecl type;
    private final TreeMaker make;
    private final Names names;
    private final Types types;
    private final Map<Symbol, VarSymbol> copies = new LinkedHashMap<>();
    private List<JCStatement> initializers = List.nil();
    /** False if they read what a constructor sets, such as the enclosing instance. */
    private boolean initializersComeFirst;
    /** False if the initializers or the initializer blocks depend on running after the call. */
    private boolean mayMove;

    EarlyConstruction(JCClassDecl type, Context context) {
        this.type = type;
        this.make = TreeMaker.instance(context).at(type.pos);
        this.names = Names.instance(context);
        this.types = Types.instance(context);
    }

    /** {@code explicit} has the constructors whose source calls another. */
    void reorder(Set<JCMethodDecl> explicit) {
        takeInitializers();
        Map<JCMethodDecl, Constructor> constructors = new LinkedHashMap<>();
        for (JCTree member : type.defs) {
            if (member instanceof JCMethodDecl method && TreeInfo.isConstructor(method)
                    && TreeInfo.hasConstructorCall(method, names._super)) {
                constructors.put(method, arrange(method, explicit.contains(method)));
            }
        }
        // The constructors share the initializers' trees, so all of them must agree on the copies.
        for (Map.Entry<JCMethodDecl, Constructor> entry : constructors.entrySet()) {
            ListBuffer<JCStatement> body = new ListBuffer<>();
            for (VarSymbol copy : copies.values()) {
                body.add(make.at(entry.getKey().pos).VarDef(copy, null));
            }
            Constructor parts = entry.getValue();
            body.appendList(new Copier().translate(parts.early.append(parts.call))).appendList(parts.late);
            entry.getKey().body.stats = body.toList();
        }
    }

    /** Javac would put them after the call, with the initializer blocks. */
    private void takeInitializers() {
        List<JCVariableDecl> initialized = List.nil();
        Uses ofInitializers = new Uses();
        Uses ofBlocks = new Uses();
        for (JCTree member : type.defs) {
            if (member instanceof JCVariableDecl field && field.init != null && !field.sym.isStatic()) {
                initialized = initialized.append(field);
                ofInitializers.scan(field.init);
            } else if (member instanceof JCBlock block && !block.isStatic()) {
                ofBlocks.scan(block);
            }
        }
        mayMove = !ofInitializers.needsObject && !ofBlocks.setsField;
        for (JCVariableDecl field : mayMove ? initialized : List.<JCVariableDecl>nil()) {
            initializers = initializers.append(make.at(field.pos).Assignment(field.sym, field.init));
            ofInitializers.read.remove(field.sym);
            field.init = null;
        }
        initializersComeFirst = ofInitializers.read.isEmpty();
    }

    private Constructor arrange(JCMethodDecl method, boolean isExplicit) {
        Constructor parts = new Constructor(method.body.stats);
        parts.early =
                initializersComeFirst ? initializers.appendList(parts.early) : parts.early.appendList(initializers);
        if (mayMove && !isExplicit && !usesOf(parts.late).needsObject) {
            parts.early = parts.early.appendList(parts.late);
            parts.late = List.nil();
        }
        for (Symbol field : usesOf(parts.early.append(parts.call)).read) {
            copies.putIfAbsent(field, new VarSymbol(Flags.SYNTHETIC, field.name, field.erasure(types), method.sym));
        }
        return parts;
    }

    /** A constructor's statements, on each side of its {@code super(...)}. */
    private static final class Constructor {
        List<JCStatement> early;
        JCStatement call;
        List<JCStatement> late;

        Constructor(List<JCStatement> statements) {
            ListBuffer<JCStatement> before = new ListBuffer<>();
            for (late = statements; call == null;) {
                JCStatement first = late.head;
                late = late.tail;
                if (!endsInSuperCall(first)) {
                    before.add(first);
                } else if (first instanceof JCBlock block) {
                    late = late.prependList(block.stats);
                } else {
                    call = first;
                }
            }
            early = before.toList();
        }

        /** Lowering wraps the call in blocks that first store what an inner class captures. */
        private static boolean endsInSuperCall(JCStatement statement) {
            if (statement instanceof JCBlock block) {
                return block.stats.nonEmpty() && endsInSuperCall(block.stats.last());
            }
            return statement instanceof JCExpressionStatement it && TreeInfo.isSuperCall(it);
        }
    }

    /** The field of the object under construction that a tree names, or null. */
    private Symbol ownField(JCTree tree) {
        boolean isOfThis = tree instanceof JCIdent
                || tree instanceof JCFieldAccess it && it.selected instanceof JCIdent of && of.name == names._this;
        Symbol symbol = isOfThis ? TreeInfo.symbol(tree) : null;
        boolean isField = symbol != null && symbol.kind == Kind.VAR && symbol.owner == type.sym && !symbol.isStatic();
        return isField && symbol.name != names._this && symbol.name != names._super ? symbol.baseSymbol() : null;
    }

    private Uses usesOf(List<JCStatement> statements) {
        Uses uses = new Uses();
        uses.scan(statements);
        return uses;
    }

    /** What some code does with the object under construction. */
    private final class Uses extends TreeScanner {
        final Set<Symbol> read = new LinkedHashSet<>();
        boolean setsField;
        boolean needsObject;

        @Override
        public void scan(JCTree tree) {
            Symbol field = ownField(tree);
            if (field != null) {
                read.add(field);
            } else if (tree instanceof JCAssign assignment && ownField(assignment.lhs) != null) {
                setsField = true;
                scan(assignment.rhs);
            } else {
                needsObject |= tree instanceof JCReturn || tree instanceof JCIdent name && isOfInstance(name);
                super.scan(tree);
            }
        }

        private boolean isOfInstance(JCIdent name) {
            Symbol symbol = name.sym;
            boolean isMember = symbol != null && (symbol.kind == Kind.VAR || symbol.kind == Kind.MTH)
                    && symbol.owner != null && symbol.owner.kind == Kind.TYP;
            return name.name == names._this || name.name == names._super || isMember && !symbol.isStatic();
        }
    }

    /** Makes early code write a field's copy along with the field, and read only the copy. */
    private final class Copier extends TreeTranslator {
        @Override
        public void visitAssign(JCAssign tree) {
            VarSymbol copy = copies.get(ownField(tree.lhs));
            if (copy == null) {
                super.visitAssign(tree);
                return;
            }
            // A shared initializer has been through here already.
            if (!(tree.rhs instanceof JCAssign inner && TreeInfo.symbol(inner.lhs) == copy)) {
                tree.rhs = make.Assign(make.at(tree.pos).Ident(copy), translate(tree.rhs)).setType(copy.type);
            }
            result = tree;
        }

        @Override
        public void visitIdent(JCIdent tree) {
            result = copyOr(tree);
        }

        @Override
        public void visitSelect(JCFieldAccess tree) {
            super.visitSelect(tree);
            result = copyOr(tree);
        }

        private JCTree copyOr(JCTree tree) {
            VarSymbol copy = copies.get(ownField(tree));
            return copy == null ? tree : make.at(tree.pos).Ident(copy);
        }
    }
}
